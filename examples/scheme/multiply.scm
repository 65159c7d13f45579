;; Multiplies two vectors on an OpenCL device. Run it in this folder.
(use-modules (opencog) (opencog exec) (opencog logger) (opencog sensory) (opencog opencl))
(cog-logger-set-stdout! #t)

(copy-file "vectors.cl" "/tmp/vectors.cl")
(define device (OpenclNode "opencl://:/tmp/vectors.cl"))
(cog-execute! (SetValue device (Predicate "*-open-*") (Type 'FloatValue)))
(display (cog-execute! (ValueOf device (Predicate "*-connected?-*"))))

(cog-execute!
  (SetValue device (Predicate "*-write-*")
    (Section (Item "multiply") (ConnectorSeq (Number 0 0 0) (Number 1 2 3) (Number 4 5 6)))))

(define job (cog-execute! (ValueOf device (Predicate "*-read-*"))))
(display (cog-value-ref (cog-value-ref job 1) 0))
