format 1
runtime sparse
opsets 13-17
type float works
operator Max Neg Constant Cast works
