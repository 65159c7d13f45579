; Andersen's analysis with fields, and the objects that no field can hold.
(define b (Variable "$b"))
(define f (Variable "$f"))
(define h (Variable "$h"))
(define v (Variable "$v"))
(define w (Variable "$w"))

(cog-execute! (Query (Allocates v h) (PointsTo v h)))
(cog-execute! (Query (And (Assigns v w) (PointsTo w h)) (PointsTo v h)))
(cog-execute! (Query (And (Stores v f w) (PointsTo v b) (PointsTo w h)) (Holds b f h)))
(cog-execute! (Query (And (Loads v w f) (PointsTo w b) (Holds b f h)) (PointsTo v h)))
(cog-execute! (Query (Holds b f h) (Escapes h)))
(cog-execute! (Query (And (PointsTo v h) (Absent (Escapes h))) (StaysLocal v h)))

(cog-execute! (Meet (PointsTo v h)))
(cog-execute! (Meet (Holds b f h)))
(cog-execute! (Meet (StaysLocal v h)))
