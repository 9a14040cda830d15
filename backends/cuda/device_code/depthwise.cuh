// Depthwise convolutions, which memory bounds. A thread has kWidth neighbouring channels of a small
// tile of pixels, and reads each source pixel of that tile once. kLanes threads lie side by side
// along the channels, and a block holds as many such rows of threads as fit.

// One axis. Tile number `tile` has the kTile results from `tile * kTile`, and reads kSpan sources.
template <int kSourceCount, int kResultCount, int kTapCount, int kTileLength, int kSpanLength,
          int kFirst, int kAdvance, int kStep, int kFirstTap, int kByResult, int kBySource>
struct Stencil {
  static constexpr int kSources = kSourceCount;
  static constexpr int kResults = kResultCount;
  static constexpr int kTaps = kTapCount;
  static constexpr int kTile = kTileLength;
  static constexpr int kSpan = kSpanLength;
  static constexpr int kTiles = (kResults + kTile - 1) / kTile;
  static constexpr int kSourceStep = kStep;

  static constexpr int first_source(int tile) { return tile * kAdvance + kFirst; }
  // These need no comparison where they hold for every tile.
  static bool has_source(int tile, int j) {
    return (kFirst + j * kStep >= 0 && first_source(kTiles - 1) + j * kStep < kSources) ||
           unsigned(first_source(tile) + j * kStep) < kSources;
  }
  static bool has_result(int tile, int i) {
    return (kTiles - 1) * kTile + i < kResults || tile < kTiles - 1;
  }
  // That joins a tile's result i and source j, if it is below kTaps.
  static constexpr unsigned tap(int i, int j) { return kFirstTap + i * kByResult + j * kBySource; }
};

// Elements as the words that they are loaded in, so that nothing waits for a load before their use.
template <class T, int kCount>
struct Words {
  static constexpr int kWords = (sizeof(T) * kCount + 3) / 4;
  Pack<unsigned, kWords> words{};

  // Without `inside`, they are zeros.
  void fetch(const T* from, bool inside) {
    if constexpr (sizeof(T) * kCount == 2) {
      if (inside) words.at[0] = *reinterpret_cast<const unsigned short*>(from);
    } else {
      if (inside) words = load<kWords>(reinterpret_cast<const unsigned*>(from));
    }
  }
  float operator[](int i) const {
    if constexpr (sizeof(T) == 4) return __uint_as_float(words.at[i]);
    return __uint_as_float(i % 2 == 0 ? words.at[i / 2] << 16 : words.at[i / 2] & 0xFFFF0000U);
  }
};

// The sources have kChannels. In a weight gradient with wider groups, each of the kFilters results
// meets the kDepth channels of its group, and such a pair counts as a channel.
template <class Down, class Across, int kChannels, int kFilters, int kDepth, int kWidth, int kLanes,
          class Index>
struct Depthwise {
  static constexpr int kTaps = Down::kTaps * Across::kTaps;
  static constexpr int kPairs = kFilters * kDepth;
  static constexpr int kOwn = kLanes * kWidth;  // a block's channels
  static constexpr int kChunks = (kPairs + kOwn - 1) / kOwn;
  static constexpr int kSlots = kThreads / kLanes;
  static constexpr int kTiles = Down::kTiles * Across::kTiles;
  using Floats = Pack<float, kWidth>;

  // A tile's pixels lie at constant distances from its first, so they cost no address arithmetic.
  struct Place {
    i64 image;
    int down;
    int across;

    explicit Place(Index tile)
        : image(tile / kTiles),
          down(tile % kTiles / Across::kTiles),
          across(tile % Across::kTiles) {}
    i64 first_source() const {
      return (image * Down::kSources + Down::first_source(down)) * Across::kSources +
             Across::first_source(across);
    }
    i64 first_result() const {
      return (image * Down::kResults + down * Down::kTile) * Across::kResults +
             across * Across::kTile;
    }
    bool has(int row, int column) const {
      return Down::has_result(down, row) && Across::has_result(across, column);
    }
  };

  // A pack of one element fills all places.
  template <class T, int kCount>
  static Floats widened(const Words<T, kCount>& pack) {
    Floats floats;
#pragma unroll
    for (int w = 0; w < kWidth; ++w) floats.at[w] = pack[w % kCount];
    return floats;
  }

  static void add_product(Floats& sum, const Floats& a, const Floats& b) {
#pragma unroll
    for (int w = 0; w < kWidth; ++w) sum.at[w] = fmaf(a.at[w], b.at[w], sum.at[w]);
  }

  // Calls visit(source, the result's row and column in the tile, tap) for each product of a tile.
  template <int kRowsAtOnce, class T, class Visit>
  static void each_product(const T* sources, Place place, Visit visit) {
    const T* line = sources + place.first_source() * kChannels;
#pragma unroll kRowsAtOnce
    for (int down = 0; down < Down::kSpan; ++down) {
      Words<T, kWidth> packs[Across::kSpan];
#pragma unroll
      for (int across = 0; across < Across::kSpan; ++across) {
        const bool inside =
            Down::has_source(place.down, down) && Across::has_source(place.across, across);
        packs[across].fetch(line + i64{across} * Across::kSourceStep * kChannels, inside);
      }
      line += i64{Down::kSourceStep} * Across::kSources * kChannels;
#pragma unroll
      for (int across = 0; across < Across::kSpan; ++across) {
        const Floats source = widened(packs[across]);
#pragma unroll
        for (int result = 0; result < Down::kTile * Across::kTile; ++result) {
          const int row = result / Across::kTile;
          const int column = result % Across::kTile;
          if (Down::tap(row, down) < Down::kTaps && Across::tap(column, across) < Across::kTaps) {
            visit(source, row, column,
                  Down::tap(row, down) * Across::kTaps + Across::tap(column, across));
          }
        }
      }
    }
  }

  // The forward pass or the input's gradient. Each thread takes one tile.
  template <class T>
  static void convolve(unsigned block, Index images, const T* sources, const T* weights,
                       T* results) {
    constexpr int kPitch = kOwn + 4;
    float* by_tap = reinterpret_cast<float*>(shared_memory);
    const int first = block % kChunks * kOwn;
    for (int i = threadIdx.x; i < smaller(kOwn, kChannels - first) * kTaps; i += kThreads) {
      by_tap[i % kTaps * kPitch + i / kTaps] = widen(weights[first * kTaps + i]);
    }
    __syncthreads();
    const int own = threadIdx.x % kLanes * kWidth;
    const unsigned slot = threadIdx.x / kLanes;
    const Index tile = Index(block / kChunks) * kSlots + slot;
    if (slot >= kSlots || tile >= images * kTiles || first + own >= kChannels) return;

    const Place place(tile);
    Floats sums[Down::kTile][Across::kTile] = {};
    // The loads of all rows of a large kernel would not fit in registers.
    constexpr int kRowsAtOnce = kTaps > 9 && Down::kTile == 1 ? 1 : Down::kSpan;
    each_product<kRowsAtOnce>(
        sources + first + own, place, [&](const Floats& source, int row, int column, int tap) {
          add_product(sums[row][column], source, load<kWidth>(by_tap + tap * kPitch + own));
        });
    T* corner = results + (place.first_result() * kChannels + first + own);
#pragma unroll
    for (int result = 0; result < Down::kTile * Across::kTile; ++result) {
      const int row = result / Across::kTile;
      const int column = result % Across::kTile;
      Pack<T, kWidth> pack;
#pragma unroll
      for (int w = 0; w < kWidth; ++w) narrow(pack.at[w], sums[row][column].at[w]);
      T* to = corner + (i64{row} * Across::kResults + column) * kChannels;
      if (place.has(row, column)) *reinterpret_cast<Pack<T, kWidth>*>(to) = pack;
    }
  }

  // A weight gradient for each of kShares parts of each run of `images` images. Every run is summed
  // in the same order, so a sample keeps its bits in any slot.
  template <int kShares, class T, class Result>
  static void sum_weights(unsigned block, Index images, const T* x, const T* dy, Result* results) {
    const int first = block % kChunks * kOwn;
    const unsigned part = block / kChunks;
    const int pair = first + threadIdx.x % kLanes * kWidth;
    const unsigned slot = threadIdx.x / kLanes;
    const int filter = pair / kDepth;
    const int channel = filter / (kFilters / (kChannels / kDepth)) * kDepth + pair % kDepth;
    const Index tiles = slot < kSlots && pair < kPairs ? images * kTiles : 0;

    Floats sums[kTaps] = {};
#pragma unroll 1
    for (Index tile = part % kShares * kSlots + slot; tile < tiles; tile += kShares * kSlots) {
      const Place place(part / kShares * tiles + tile);
      const T* corner = dy + (place.first_result() * kFilters + filter);
      Floats gradients[Across::kTile];
#pragma unroll
      for (int column = 0; column < Across::kTile; ++column) {
        Words<T, kDepth == 1 ? kWidth : 1> pack;
        pack.fetch(corner + i64{column} * kFilters, place.has(0, column));
        gradients[column] = widened(pack);
      }
      each_product<Down::kSpan>(x + channel, place,
                                [&](const Floats& source, int, int column, int tap) {
                                  if (place.has(0, column))
                                    add_product(sums[tap], source, gradients[column]);
                                });
    }

    float* by_thread = reinterpret_cast<float*>(shared_memory);
#pragma unroll
    for (int i = 0; i < kWidth * kTaps; ++i) {
      by_thread[threadIdx.x * kWidth * kTaps + i] = sums[i % kTaps].at[i / kTaps];
    }
    __syncthreads();
    for (int i = threadIdx.x; i < smaller(kOwn, kPairs - first) * kTaps; i += kThreads) {
      float sum = 0;
#pragma unroll 16
      for (int other = 0; other < kSlots; ++other) sum += by_thread[other * kOwn * kTaps + i];
      const int own = first + i / kTaps;
      const int weight = (own / kDepth * kTaps + i % kTaps) * kDepth + own % kDepth;
      narrow(results[i64{part} * (kPairs * kTaps) + weight], sum);
    }
  }
};
