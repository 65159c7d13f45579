;; Does the work that its arguments name, checks the outcome, and prints the seconds that it took.
(use-modules (opencog))

(define count (string->number (caddr (command-line))))

(define (timed thunk)
  (let ((start (get-internal-real-time)))
    (thunk)
    (exact->inexact (/ (- (get-internal-real-time) start) internal-time-units-per-second))))

(define (atoms)
  (define hub (Concept "hub"))
  (define (make count)
    (do ((n 0 (+ n 1))) ((= n count))
      (Member (Item (number->string n)) hub))
    (unless (= (cog-count-atoms 'MemberLink) count) (error "atoms are missing")))
  ;; The first call builds the table's kernels.
  (make 1)
  (timed (lambda () (make (quotient count 2)))))

(define (jobs)
  (define node (OpenclNode "add.cl"))
  (define (vector name numbers)
    (cog-set-value! node (Item name) (OpenclFloatValue numbers))
    (ValueOf node (Item name)))
  (define total (vector "total" (make-list 256 0)))
  (define write-job
    (SetValue node (Predicate "*-write-*")
      (Section (Item "add") (ConnectorSeq total total (vector "ones" (make-list 256 1))))))
  (define read-job (ValueOf node (Predicate "*-read-*")))
  (define (run count)
    (do ((n 0 (+ n 1))) ((= n count)) (cog-execute! write-job))
    (do ((n 0 (+ n 1))) ((= n count)) (cog-execute! read-job)))
  (cog-set-value! node (Predicate "*-open-*") (Type 'FloatValue))
  (run 1)
  (let ((seconds (timed (lambda () (run count)))))
    (unless (= (cog-value-ref (cog-execute! total) 255) (+ count 1)) (error "the total is wrong"))
    seconds))

(display (if (equal? (cadr (command-line)) "atoms") (atoms) (jobs)))
