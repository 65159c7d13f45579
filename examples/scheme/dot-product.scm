;; A dot product and a sum of vectors in Atomese alone, with no kernel of its own.
(use-modules (opencog) (opencog exec))

(define place (Anchor "vectors"))
(cog-set-value! place (Predicate "pair") (LinkValue (FloatValue 1 2 3) (FloatValue 4 5 6)))
(define pair (FloatValueOf place (Predicate "pair")))

(display (cog-execute! pair))
(display (cog-execute! (Plus pair)))
(display (cog-execute! (Accumulate (Times (ElementOf (Number 0) pair) (ElementOf (Number 1) pair)))))
