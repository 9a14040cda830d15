// The instructions that feed and run a warp's tensor cores, from compute capability 8.0 on.
// Addresses of shared memory are those of its window.

// Of 16 bytes, which are zeros unless `inside`.
inline void start_copy(unsigned to, const void* from, bool inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(inside ? 16 : 0));
}

// The copies since the last call become a group.
inline void group_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// For all of this thread's groups but the latest kPending.
template <int kPending>
void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

// Four matrices of 8 x 8 bf16. Each lane gives the address of one of their 32 rows.
template <bool kTurned>
void load_matrices(unsigned (&to)[4], unsigned row) {
#define LOAD(kind)                                                                     \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                    \
               : "r"(row))
  if constexpr (kTurned) {
    LOAD(".trans");
  } else {
    LOAD("");
  }
#undef LOAD
}

// To a lane's four of 16 x 8 sums. The depth is 16 if T is bf16, and 8 if it is float, for TF32.
template <class T>
void add_product(float* c, const unsigned (&a)[4], const unsigned (&b)[2]) {
#define MMA(kind)                                                                       \
  asm("mma.sync.aligned." kind " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (sizeof(T) == 2) {
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
  } else {
    MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
  }
#undef MMA
}

// Rounds both to bf16.
inline unsigned paired(const float* two) {
  unsigned bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(two[1]), "f"(two[0]));
  return bits;
}

inline unsigned as_tf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}
