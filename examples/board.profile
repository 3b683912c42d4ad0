# A made-up runtime. Use it with: onnxmend fix IN -o OUT --target board.profile
format 1
runtime board

source read in the board's manual
opsets 11-17
limit rank 5
type float float16 int32 int64 bool works
type double refused
operator * works
operator Erf Einsum refused "unknown layer"
operator Where refused if type=int64
operator Pad refused if mode=wrap
