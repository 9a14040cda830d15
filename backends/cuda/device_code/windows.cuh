// The factors of a convolution's three products, read where they lie.

// One axis of a window's way over an image.
template <int kPixelCount, int kWindowCount, int kTapCount, int kStride, int kPadding>
struct Slide {
  static constexpr int kPixels = kPixelCount;
  static constexpr int kWindows = kWindowCount;
  static constexpr int kTaps = kTapCount;

  // Both are unsigned, so one comparison finds what lies outside.
  static unsigned pixel(unsigned window, unsigned tap) {
    return window * kStride + (tap - kPadding);
  }
  static unsigned window(unsigned pixel, unsigned tap) {
    const unsigned start = pixel + kPadding - tap;
    return kStride == 1 || (int(start) >= 0 && start % kStride == 0) ? start / kStride : ~0U;
  }
};

template <class Down, class Across, int kChannels, int kFilters, class Index>
struct Windows {
  // Where a window starts, which may be in the padding.
  struct Corner {
    int image;
    int y;
    int x;
  };
  static Corner corner(unsigned window) {
    const unsigned line = window / Across::kWindows;
    return {int(line / Down::kWindows), int(Down::pixel(line % Down::kWindows, 0)),
            int(Across::pixel(window % Across::kWindows, 0))};
  }
  struct Tap {
    int y;
    int x;
    int channel;
  };
  static Tap tap_of(int term) {
    return {term / kChannels / Across::kTaps, term / kChannels % Across::kTaps, term % kChannels};
  }

  struct Place {
    Index element;
    bool is_pixel;  // and not padding
  };

  // `term` counts taps and then channels. `window` counts from the first of image `first`.
  static Place locate(Index window, Index term, Index first = 0) {
    const Index tap = term / kChannels;
    const Index line = window / Across::kWindows;
    const unsigned y = Down::pixel(line % Down::kWindows, tap / Across::kTaps);
    const unsigned x = Across::pixel(window % Across::kWindows, tap % Across::kTaps);
    const Index pixel = ((first + line / Down::kWindows) * Down::kPixels + y) * Across::kPixels + x;
    return {Index(pixel * kChannels + term % kChannels), y < Down::kPixels && x < Across::kPixels};
  }
  template <int kWidth, class T>
  static Pack<T, kWidth> patch(const T* images, Index window, Index term, Index first = 0) {
    const auto [element, is_pixel] = locate(window, term, first);
    return is_pixel ? load<kWidth>(images + element) : Pack<T, kWidth>{};
  }

  // The gradient of the window that has a tap on `pixel`. `term` counts taps and then filters.
  template <int kWidth, class T>
  static Pack<T, kWidth> cover(const T* gradients, Index pixel, Index term) {
    const Index tap = term / kFilters;
    const Index line = pixel / Across::kPixels;
    const unsigned y = Down::window(line % Down::kPixels, tap / Across::kTaps);
    const unsigned x = Across::window(pixel % Across::kPixels, tap % Across::kTaps);
    const Index window = (line / Down::kPixels * Down::kWindows + y) * Across::kWindows + x;
    return y < Down::kWindows && x < Across::kWindows
               ? load<kWidth>(gradients + (window * kFilters + term % kFilters))
               : Pack<T, kWidth>{};
  }

  // The partner of `cover`.
  template <int kWidth, class T>
  static Pack<T, kWidth> weight(const T* weights, Index channel, Index term) {
    const Index tap = term % kFilters * (Down::kTaps * Across::kTaps) + term / kFilters;
    return load<kWidth>(weights + (tap * kChannels + channel));
  }
};
