;; A unit test of kernels, in the manner of OpenCog's own.
(use-modules (srfi srfi-1) (opencog) (opencog exec) (opencog sensory) (opencog opencl)
             (opencog test-runner))

(opencog-test-runner)
(test-begin "vectors")

;; The kernels lie beside this file, whose path is the last word of the command line.
(define folder
  (let* ((path (last (command-line)))
         (parts (string-split path #\/)))
    (if (char=? (string-ref path 0) #\/)
        (string-concatenate
          (map (lambda (part) (string-append (list->string '(#\/)) part))
               (take parts (- (length parts) 1))))
        (getcwd))))

(define device (OpenclNode (format #f "opencl://:~a/vectors.cl" folder)))
(define (ask message) (cog-execute! (ValueOf device (Predicate message))))
(define (run! kernel . args)
  (cog-execute! (SetValue device (Predicate "*-write-*") (Section (Item kernel) (ConnectorSeq args)))))

(test-assert "closed at first" (not (cog-value-ref (ask "*-connected?-*") 0)))
(cog-execute! (SetValue device (Predicate "*-open-*") (Type 'FloatValue)))
(test-assert "open" (eq? #t (cog-value-ref (ask "*-connected?-*") 0)))

(run! "multiply" (Number 0 0 0 0) (Number 1 2 3 4) (Number 2 2 0.5 -1))
(define job (ask "*-read-*"))
(define product (cog-value-ref (cog-value-ref job 1) 0))
(test-assert "a job is a section" (cog-subtype? 'SectionValue (cog-type job)))
(test-assert "a section is a list" (cog-subtype? 'LinkValue 'SectionValue))
(test-equal "it names its kernel" (Item "multiply") (cog-value-ref job 0))
(test-assert "its output is floats" (cog-subtype? 'FloatValue (cog-type product)))
(test-equal "the product" (FloatValue 2 4 1.5 -4) product)

(define width 130)
(define rounds 5000)
(define place (Anchor "vectors"))
(cog-set-value! place (Predicate "total") (OpenclFloatValue (make-list width 0)))
(cog-set-value! place (Predicate "noise") (RandomStream width))
(define total (ValueOf place (Predicate "total")))
(do ((round 0 (+ round 1))) ((= round rounds))
  (run! "add" total total (ValueOf place (Predicate "noise")))
  (ask "*-read-*"))

;; Uniform numbers have a variance of 1/12. Chance alone never strays by eight deviations.
(define (near-a-half? sum count) (< (abs (- (/ sum count) 0.5)) (* 8 (sqrt (/ 1 12 count)))))
(define sums (cog-value->list (cog-execute! total)))
(test-equal "each sum is there" width (length sums))
(test-assert "each averages a half" (every (lambda (sum) (near-a-half? sum rounds)) sums))
(test-assert "all average a half" (near-a-half? (fold + 0 sums) (* width rounds)))
(test-assert "they differ" (< 1 (length (delete-duplicates sums))))

(flush-all-ports)
(test-end "vectors")
(opencog-test-end)
