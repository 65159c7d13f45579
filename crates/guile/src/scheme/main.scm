;;; Running the script or the prompt.

;; Guile leaves the locale to its host. Names and paths are UTF-8 unless the user has chosen otherwise.
(define (set-up-text!)
  (when (member (false-if-exception (setlocale LC_CTYPE "")) '(#f "C" "POSIX"))
    (false-if-exception (setlocale LC_CTYPE "C.UTF-8"))))

(define (catch-interrupts!)
  (sigaction SIGINT (lambda (signal) (when (ask 'take-interrupt) (throw-interrupt))))
  (ask 'catch-interrupts))

(define evaluating? #f)

(define (run-forms port)
  (set! evaluating? #f)
  (let ((form (read port)))
    (unless (eof-object? form)
      (ask 'place (+ 1 (or (source-property form 'line) (port-line port)))
                  (+ 1 (or (source-property form 'column) 0)))
      (set! evaluating? #t)
      (primitive-eval form)
      (run-forms port))))

;; `load' finds a file beside its caller only if that has an absolute name.
(define (run-script path)
  (run-forms
    (if (string=? path "-")
        (current-input-port)
        (open-input-file (if (absolute-file-name? path) path (in-vicinity (getcwd) path))
                         #:encoding "UTF-8" #:guess-encoding #t))))

(define (run-prompt)
  (when (isatty? (current-input-port))
    (false-if-exception ((module-ref (resolve-interface '(ice-9 readline)) 'activate-readline))))
  (let ((read-input repl-reader) (inputs 0))
    (set! repl-reader
      (lambda args
        (set! inputs (+ inputs 1))
        (ask 'place inputs 1)
        (dynamic-wind (lambda () (ask 'at-prompt #t))
                      (lambda () (apply read-input args))
                      (lambda () (ask 'at-prompt #f))))))
  ((module-ref (resolve-interface '(system repl repl)) 'start-repl)))

(define (exit-status args)
  (cond ((null? args) 0)
        ((exact-integer? (car args)) (logand (car args) 255))
        ((car args) 0)
        (else 1)))

;; What `session.rs' ends with: a status, or the text of an exception and whether it has a place.
(define (ending-of thunk)
  (catch #t
    (lambda () (thunk) 0)
    (lambda (key . args)
      (cond ((eq? key 'quit) (exit-status args))
            ((eq? key 'signal) (+ 128 SIGINT))
            ((and (eq? key 'system-error) (eqv? (system-error-errno (cons key args)) EPIPE)) 0)
            (else (cons (exception->string key args) evaluating?))))))

(define (main)
  (set-up-text!)
  ;; In words, and half of the thread's stack.
  (debug-set! stack (* 8 1024 1024))
  (unless (getenv "GUILE_AUTO_COMPILE") (set! %load-should-auto-compile #f))
  (module-use! user-module (module-public-interface opencog))
  (set-current-module user-module)
  (let* ((words (ask 'command-line))
         (ending (ending-of (lambda ()
                              (catch-interrupts!)
                              (set-program-arguments (if (null? words) '("atomlane") words))
                              (if (null? words) (run-prompt) (run-script (car words))))))
         (flushed (ending-of flush-all-ports)))
    (sigaction SIGINT SIG_DFL)
    (if (eqv? ending 0) flushed ending)))

(main)
