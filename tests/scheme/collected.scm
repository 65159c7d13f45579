;; Drops 1.6 GB of device vectors that are a few words each to Guile, and prints the peak of memory in MiB.
(use-modules (opencog) (ice-9 rdelim))

(define place (Anchor "vectors"))
(cog-set-value! place place (OpenclFloatValue (make-list 250000 1)))
(do ((n 0 (+ n 1))) ((= n 800))
  (cog-execute! (Times (ValueOf place place) (Number 2))))

(with-input-from-file "/proc/self/status"
  (lambda ()
    (let search ((words (string-tokenize (read-line))))
      (if (equal? (car words) "VmHWM:")
          (display (quotient (string->number (cadr words)) 1024))
          (search (string-tokenize (read-line)))))))
