;; Keeps a running total on the device. Run multiply.scm first, which puts the kernels in /tmp.
(use-modules (opencog) (opencog exec) (opencog sensory) (opencog opencl))

(define device (OpenclNode "opencl://:/tmp/vectors.cl"))
(cog-set-value! device (Predicate "*-open-*") (Type 'FloatValue))

(define place (Anchor "vectors"))
(cog-set-value! place (Predicate "total") (OpenclFloatValue 0 0 0))
(cog-set-value! place (Predicate "step") (FloatValue 1 2 0.5))
(define total (ValueOf place (Predicate "total")))

;; Writing a vector uploads it, and that has a result too.
(cog-set-value! device (Predicate "*-write-*") total)
(define read-result (ValueOf device (Predicate "*-read-*")))
(display (cog-execute! read-result))

(define add-step
  (SetValue device (Predicate "*-write-*")
    (Section (Item "add") (ConnectorSeq total total (ValueOf place (Predicate "step"))))))

(define (repeat times form)
  (when (> times 0)
    (cog-execute! form)
    (repeat (- times 1) form)))

(repeat 102 add-step)
(repeat 102 read-result)
(display (cog-execute! total))
