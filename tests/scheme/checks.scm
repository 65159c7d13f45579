;; What the other scripts here share.
(use-modules (srfi srfi-1) (opencog) (opencog test-runner))
(opencog-test-runner)

;; The runner tells what failed only in its log file.
(define-syntax-rule (check expression expected)
  (let ((actual expression))
    (unless (equal? actual expected)
      (format (current-error-port) "~s gave ~s, not ~s\n" 'expression actual expected))
    (test-assert (equal? actual expected))))

(define-syntax-rule (check-throws key word expression)
  (check (catch #t
           (lambda () expression 'nothing)
           (lambda (thrown . args)
             (let ((text (call-with-output-string (lambda (port) (print-exception port #f thrown args)))))
               (if (string-contains text word) thrown text))))
         'key))

(define (names atoms) (sort (map cog-name atoms) string<?))
(define (rows query) (cog-value->list (cog-execute! query)))
(define (text value) (format #f "~a" value))
