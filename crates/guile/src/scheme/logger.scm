;;; (opencog logger). It writes no file until it is given a name for one.

(define logger (define-module* '(opencog logger)))

(define levels '("NONE" "ERROR" "WARN" "INFO" "DEBUG" "FINE"))

(define (level-named name)
  (or (member (string-upcase name) levels)
      (refuse 'cog-logger-set-level! (simple-format #f "the levels are ~A, not ~A" levels name))))

;; Each setter gives the old setting.
(define (setting name value normalise)
  (provide! logger (symbol-append 'cog-logger-get- name) (lambda () value))
  (provide! logger (symbol-append 'cog-logger-set- name '!)
    (lambda (new) (let ((old value)) (set! value (normalise new)) old)))
  (lambda () value))

(define log-level (setting 'level "INFO" (lambda (name) (car (level-named name)))))
(define log-file (setting 'filename "" identity))
(define log-component (setting 'component "" identity))
(define log-stdout? (setting 'stdout #f identity))
(define log-timestamp? (setting 'timestamp #t identity))
;; Each line is written at once in any case.
(setting 'sync #t identity)

(define-in logger (cog-logger-flush) (force-output))

(define (write-log level message args)
  (let* ((time (and (log-timestamp?) (strftime "%F %T" (localtime (current-time)))))
         (component (and (not (string-null? (log-component))) (log-component)))
         (tags (map (lambda (tag) (string-append "[" tag "] ")) (delq #f (list time level component))))
         (text (if (null? args) message (apply (@ (ice-9 format) format) #f message args)))
         (write-line (lambda (port) (simple-format port "~A~A\n" (string-concatenate tags) text))))
    (when (log-stdout?) (write-line (current-output-port)))
    (unless (string-null? (log-file))
      (let ((port (open-file (log-file) "a" #:encoding "UTF-8")))
        (write-line port)
        (close-port port)))))

(for-each
  (lambda (level)
    (let ((name (symbol-append 'cog-logger- (string->symbol (string-downcase level))))
          (enabled? (lambda () (and (member (log-level) (level-named level)) #t))))
      (provide! logger (symbol-append name '-enabled?) enabled?)
      (provide! logger name
        (lambda (message . args) (when (enabled?) (write-log level message args))))))
  (cdr levels))

