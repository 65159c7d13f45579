; The nodes that each node reaches.
(define x (Variable "$x"))
(define y (Variable "$y"))
(define z (Variable "$z"))

(cog-execute! (Query (Arc x y) (Reaches x y)))
(cog-execute! (Query (And (Reaches x y) (Arc y z)) (Reaches x z)))

(cog-execute! (Meet (Reaches x y)))
