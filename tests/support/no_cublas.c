// A cuBLASLt that computes nothing, so that racecheck can run the kernels between its products.
#define SUCCEEDS(name) \
  int cublasLt##name(void) { return 0; }

unsigned long cublasLtGetVersion(void) { return 120900; }

SUCCEEDS(Create)
SUCCEEDS(Destroy)
SUCCEEDS(Matmul)
SUCCEEDS(MatmulDescCreate)
SUCCEEDS(MatmulDescDestroy)
SUCCEEDS(MatmulDescSetAttribute)
SUCCEEDS(MatmulPreferenceCreate)
SUCCEEDS(MatmulPreferenceDestroy)
SUCCEEDS(MatmulPreferenceSetAttribute)
SUCCEEDS(MatrixLayoutCreate)
SUCCEEDS(MatrixLayoutDestroy)

int cublasLtMatmulAlgoGetHeuristic(void* handle, void* operation, void* a, void* b, void* c,
                                   void* d, void* preference, int wanted, char* result,
                                   int* count) {
  // An algorithm, the size of its workspace, and a status.
  __builtin_memset(result, 0, 64 + 8 + 4);
  *count = 1;
  return 0;
}
