;; `endless' counts the 8-cliques of a complete graph, which would take years.
(use-modules (opencog) (srfi srfi-1))

(define nodes (map (lambda (n) (Concept (number->string n))) (iota 100)))
(for-each (lambda (from) (for-each (lambda (to) (Edge from to)) nodes)) nodes)
(define variables (map (lambda (n) (Variable (format #f "$~a" n))) (iota 8)))
(define clauses (pair-fold (lambda (rest all) (cons (map (lambda (to) (Edge (car rest) to)) (cdr rest)) all)) '() variables))
(define count (SizeOf (Meet (VariableList variables) (And clauses))))

(define (endless)
  (display "started\n")
  (force-output)
  (cog-execute! count))
