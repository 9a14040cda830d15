// tenon.real_rows: which groups of a batch's rows hold more than padding.

template <int kSamples, int kTokens, int kGroup>
void find_real_rows(const int* lengths, const float* weights, int* list, int* flags) {
  const auto groups_of = [&](int sample) {
    if (sample >= kSamples || (weights != nullptr && weights[sample] == 0)) return 0;
    return (smaller(larger(lengths[sample], 0), kTokens) + kGroup - 1) / kGroup;
  };
  // Each warp takes a sample, and counts the groups before it for itself.
  const int sample = blockIdx.x * (kThreads / 32) + threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  if (sample >= kSamples) return;
  int before = 0;
  for (int other = lane; other < sample; other += 32) before += groups_of(other);
  before = __reduce_add_sync(~0U, before);
  const int own = groups_of(sample);
  for (int group = lane; group < own; group += 32) {
    list[1 + before + group] = sample * kTokens + group * kGroup;
  }
  for (int token = lane; token < kTokens; token += 32) {
    flags[sample * kTokens + token] = token < own * kGroup;
  }
  if (sample == kSamples - 1 && lane == 0) list[0] = before + own;
}
