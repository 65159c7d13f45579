;;; Scheme's half of the boundary with Rust: all throwing, and all catching, is done here.

(define-module (atomlane internal)
  #:use-module ((srfi srfi-9 gnu) #:select (set-record-type-printer!))
  #:use-module (srfi srfi-64)
  #:use-module ((system foreign) #:select (int make-pointer pointer->procedure)))

(define user-module (resolve-module '(guile-user)))
(define primitive (module-ref user-module '%atomlane))
(module-remove! user-module '%atomlane)

(define (ask service . args)
  (primitive service args))

;; Finalisers may throw, so no Rust frame is between this and them.
(let ((run-finalisers (pointer->procedure int (make-pointer (ask 'finaliser)) '())))
  (add-hook! after-gc-hook (lambda () (run-finalisers))))

;;; Exceptions

(define (refuse who message)
  (throw 'C++-EXCEPTION (symbol->string who) message))

(set-exception-printer! 'C++-EXCEPTION
  (lambda (port key args print-default)
    (if (= (length args) 2)
        (simple-format port "In procedure ~A: ~A" (car args) (cadr args))
        (print-default))))

(define (exception->string key args)
  (string-trim-right
    (call-with-output-string (lambda (port) (print-exception port #f key args)))))

(define (throw-interrupt)
  (scm-error 'signal #f "User interrupt" '() (list SIGINT)))

;; An exit or an interrupt inside a grounded procedure, to be thrown again once Rust has returned.
(define postponed #f)

(define (resume-cancellation)
  (let ((exception postponed))
    (set! postponed #f)
    (when exception (apply throw exception))
    (ask 'take-interrupt)
    (throw-interrupt)))

(define (throw-failure who failure)
  (let ((subr (symbol->string who)) (details (cdr failure)))
    (case (car failure)
      ((engine) (refuse who (car details)))
      ((cancelled) (resume-cancellation))
      ((type) (scm-error 'wrong-type-arg subr "Wrong type argument in position ~A (expecting ~A): ~S"
                         details (cddr details)))
      ((range) (scm-error 'out-of-range subr "Argument ~A out of range: ~S" details (cdr details)))
      (else (scm-error 'wrong-number-of-args #f "Wrong number of arguments to ~A" (list who) #f)))))

;;; Calls into Rust

;; While a call may come back into Scheme, a signal's handler must wait for `call-back' to guard it.
(define (wrap who index may-call-back?)
  (let ((procedure
         (if may-call-back?
             (lambda args
               (let ((result (call-with-blocked-asyncs (lambda () (primitive index args)))))
                 (if (variable? result) (throw-failure who (variable-ref result)) result)))
             (lambda args
               (let ((result (primitive index args)))
                 (if (variable? result) (throw-failure who (variable-ref result)) result))))))
    (set-procedure-property! procedure 'name who)
    procedure))

;;; Calls from Rust

(define (top-level-procedure name)
  (let ((variable (or (module-variable (current-module) name) (module-variable user-module name))))
    (if (and variable (variable-bound? variable))
        (variable-ref variable)
        (refuse name (simple-format #f "no top-level procedure is called `~A'" name)))))

;; A list of the result, the text of an exception, or #t for one that is postponed.
(define (reply-to name args)
  (catch #t
    (lambda ()
      (call-with-unblocked-asyncs (lambda () (list (apply (top-level-procedure name) args)))))
    (lambda (key . details)
      (case key
        ((quit signal) (set! postponed (cons key details)) #t)
        (else
         (if (and (eq? key 'C++-EXCEPTION) (= (length details) 2) (string? (cadr details)))
             (cadr details)
             (simple-format #f "`~A' failed: ~A" name (exception->string key details))))))))

;; A continuation barrier lets escapes to a prompt through, so they are turned back as they unwind.
(define (call-back)
  (let ((request (car mailbox)) (tag (make-prompt-tag)) (reply #f))
    (set-car! mailbox #f)
    (call-with-prompt tag
      (lambda ()
        (dynamic-wind
          noop
          (lambda () (set! reply (reply-to (car request) (cdr request))) reply)
          (lambda () (unless reply (abort-to-prompt tag)))))
      (lambda (unused)
        (simple-format #f "`~A' tried to jump out of the form that called it" (car request))))))

(define mailbox (cons #f call-back))

(define <value> (make-record-type 'value '(hash smob)))

(define never-calling-back '(cog-name cog-type cog-subtype? cog-value->list))

(define procedures
  (let ((names (ask 'start <value> mailbox)))
    (map (lambda (name index) (cons name (wrap name index (not (memq name never-calling-back)))))
         names (iota (length names)))))

