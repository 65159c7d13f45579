; The pairs of nodes that lie equally far below a common one.
(define a (Variable "$a"))
(define b (Variable "$b"))
(define x (Variable "$x"))
(define y (Variable "$y"))

(cog-execute! (Query (And (Arc a x) (Arc a y) (Not (Identical x y))) (Cousins x y)))
(cog-execute! (Query (And (Cousins a b) (Arc a x) (Arc b y)) (Cousins x y)))

(cog-execute! (Meet (Cousins x y)))
