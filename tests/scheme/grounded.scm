(load "checks.scm")
(use-modules (ice-9 control))
(test-begin "grounded")

(define x (Variable "$x"))
(define typed-x (TypedVariable x (Type 'Number)))
(define small (Concept "small"))
(for-each (lambda (n) (Member (Number n) small)) (iota 6))

(define (passing name)
  (Meet typed-x (And (Member x small) (Evaluation (GroundedPredicate name) (List x)))))
(define (call name . args) (cog-execute! (ExecutionOutput (GroundedSchema name) (List args))))
(define (number atom) (inexact->exact (cog-value-ref atom 0)))

(define (odd-atom? atom) (odd? (number atom)))
(check (names (rows (passing "scm: odd-atom?"))) '("1" "3" "5"))

;; A procedure may make atoms and run queries, and the collector may run meanwhile.
(define (has-odd-successor? atom)
  (Edge atom (Number (+ 1 (number atom))))
  (gc)
  (BoolValue (any odd-atom? (rows (Meet typed-x (Edge atom x))))))
(check (names (rows (passing "scm:has-odd-successor?"))) '("0" "2" "4"))

(define (label atom) (Concept (string-append "#" (cog-name atom))))
(check (names (rows (Query typed-x (Member x small) (ExecutionOutput (GroundedSchema "scm: label") (List x)))))
       '("#0" "#1" "#2" "#3" "#4" "#5"))
(check (call "scm: label" (Plus (Number 1) (Number 2))) (Concept "#3"))
(define (nothing) 5)
(check (call "scm: nothing") (VoidValue))

;; Every way out of a procedure comes back through the form that called it.
(define (broken atom) (car atom))
(check-throws C++-EXCEPTION "`broken' failed" (rows (passing "scm: broken")))
(check-throws C++-EXCEPTION "undefined" (call "scm: undefined"))
(define way-out #f)
(define (leave) (way-out 'left))
(check-throws C++-EXCEPTION "jump" (call/ec (lambda (escape) (set! way-out escape) (call "scm: leave"))))
(check-throws C++-EXCEPTION "continuation" (call/cc (lambda (escape) (set! way-out escape) (call "scm: leave"))))
(define (stay) (call/cc (lambda (return) (set! way-out return) small)))
(call "scm: stay")
(check-throws misc-error "continuation" (leave))
(define (endless) (call "scm: endless"))
(check-throws C++-EXCEPTION "limit" (endless))
(define (give-up) (exit 3))
(check (catch 'quit (lambda () (call "scm: give-up")) list) '(quit 3))
(check (names (rows (passing "scm: odd-atom?"))) '("1" "3" "5"))

(test-end "grounded")
