;;; The modules that OpenCog's scripts import.

(define opencog (define-module* '(opencog)))
(define internal (current-module))

(define (provide! module name value)
  (module-define! module name value)
  (module-export! module (list name)))

(define (re-export! name from names)
  (let ((interface (module-public-interface (define-module* name))))
    (for-each (lambda (own) (module-add! interface own (module-variable from own))) names)))

(define-syntax-rule (define-in module (name . params) body ...)
  (provide! module 'name (let () (define* (name . params) body ...) name)))

(for-each (lambda (entry)
            (provide! (cond ((string-prefix? "%" (symbol->string (car entry))) internal)
                            ((memq (car entry) '(load-file save-file))
                             (define-module* '(opencog persist-file)))
                            (else opencog))
                      (car entry) (cdr entry)))
          procedures)
(module-use! internal (module-public-interface opencog))

(set-record-type-printer! <value> (lambda (value port) (display (%show value) port)))

;;; Types

(define known-types 0)

(define (provide-new-types!)
  (let ((types (ask 'types known-types)))
    (set! known-types (+ known-types (length types)))
    (for-each (lambda (type)
                (apply (lambda (index long short acts?)
                         (let ((constructor (wrap long index acts?)))
                           (provide! opencog long constructor)
                           (provide! opencog short constructor)))
                       type))
              types)))

(provide-new-types!)

;; The set of types is open: one that a file or a call has named is a procedure from then on.
(set-module-binder! (module-public-interface opencog)
  (lambda (interface name define?)
    (let ((text (symbol->string name)))
      (and (not (string-null? text))
           (char-upper-case? (string-ref text 0))
           (begin (provide-new-types!) (hashq-ref (module-obarray interface) name))))))

(define value? (record-predicate <value>))

(define (is-a? type value)
  (and (value? value) (cog-subtype? type (cog-type value))))

(define-in opencog (cog-value? value) (value? value))
(define-in opencog (cog-atom? value) (is-a? 'Atom value))
(define-in opencog (cog-node? value) (is-a? 'Node value))
(define-in opencog (cog-link? value) (is-a? 'Link value))
(define-in opencog (cog-value-is-type? value type) (is-a? type value))

;;; Atoms and values

(define-in opencog (cog-outgoing-set atom) (if (cog-node? atom) '() (cog-value->list atom)))
(define-in opencog (cog-arity atom) (length (cog-outgoing-set atom)))

(define-in opencog (cog-keys->alist atom)
  (map (lambda (key) (cons key (cog-value atom key))) (cog-keys atom)))

(define-in opencog (cog-map-type procedure type)
  (for-each procedure (cog-get-atoms type))
  #f)

(define-in opencog (cog-prt-atomspace)
  (for-each display (cog-get-all-roots)))

;;; There is one AtomSpace.

(define space (%space))

(define (refuse-frames who)
  (refuse who "frames are not supported"))

(define-in opencog (cog-atomspace #:optional atom)
  (and (or (not atom) (%stored? atom)) space))

(define-in opencog (cog-set-atomspace! wanted)
  (if (equal? wanted space) space (refuse-frames 'cog-set-atomspace!)))

(for-each (lambda (name) (provide! opencog name (lambda args (refuse-frames name))))
          '(cog-new-atomspace cog-push-atomspace cog-pop-atomspace
            cog-atomspace-ro! cog-atomspace-rw! cog-atomspace-cow!))

;;; Submodules

(re-export! '(opencog exec) opencog '(cog-execute!))
(re-export! '(opencog sensory) opencog '(SensoryNode StreamNode))
(re-export! '(opencog opencl) opencog '(OpenclNode OpenclFloatValue OpenclJobValue))

(let ((srfi-64 (resolve-interface '(srfi srfi-64))))
  (re-export! '(opencog test-runner) srfi-64 (module-map (lambda (name variable) name) srfi-64)))
(define testing (resolve-module '(opencog test-runner)))

(define-in testing (opencog-test-runner)
  (let* ((runner (test-runner-simple))
         (summarise (test-runner-on-final runner)))
    (test-runner-on-final! runner
      (lambda (runner)
        (summarise runner)
        (let ((failures (+ (test-runner-fail-count runner) (test-runner-xpass-count runner))))
          (unless (zero? failures) (exit (min failures 255))))))
    (test-runner-current runner)))

(define-in testing (opencog-test-end) (exit 0))

