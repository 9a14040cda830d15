// Functions for results that are stored as bf16. Their relative error is below 2^-10.

inline float rough_exp(float x) {
  x *= 1.44269504088896341F;
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

inline float rough_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

// The polynomial is fitted up to 4, from where the result is 1.
inline float rough_erf(float x) {
  const float square = fminf(x * x, 16);
  return rough_tanh(x * fmaf(fmaf(square, -0.00161514F, 0.10364077F), square, 1.12831393F));
}
