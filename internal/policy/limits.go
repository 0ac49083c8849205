package policy

// The HCL parser recurses without a bound, and Go cannot recover from a stack
// overflow, so everything is measured before it is used. docs/policy.md lists
// these limits.
const (
	maxSourceBytes = 1 << 20  // all the files of a policy together
	maxFileBytes   = 1 << 20  // one result of file()
	maxValueBytes  = 16 << 20 // all values, each counted wherever it is used
	maxNesting     = 32       // blocks, brackets and quotes
	maxTokens      = 1024     // one expression, or one item of a list or object
	maxChain       = 64       // locals that use locals, profiles that use profiles
	maxNumberBytes = 64
	maxNameBytes   = 128
	maxProblems    = 100
)
