// Folders of PNG and JPEG images.
#include "files.hpp"
#include "images/resize.hpp"
#include "images/tree.hpp"
#include "modules.hpp"
#include "sources.hpp"

namespace tenon::data {
namespace {

constexpr int64_t kLargestKeptSide = 256;
constexpr int64_t kDefaultSide = 64;
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 30;

Picture decode_named(std::string_view bytes, const std::string& shown, bool with_pixels,
                     Discretion discretion) {
  const auto decode = decoders().picture;
  try {
    return decode(bytes, with_pixels);
  } catch (const std::runtime_error& error) {
    fail(TENON_ERROR_INPUT, shown, ": cannot read the image: ",
         discretion.either(error.what(), "it is damaged, too large, or neither PNG nor JPEG"));
  }
}

Picture read_picture(const ImageFiles& files, size_t row, bool with_pixels, Discretion discretion) {
  const std::string& path = files.paths[row];
  const std::string shown = discretion.is_private() ? files.position_of(row) : path;
  if (row < files.contents.size() && !files.contents[row].empty()) {
    return decode_named(files.contents[row], shown, with_pixels, discretion);
  }
  return decode_named(read_bytes(path, kMaxFileBytes, discretion, shown), shown, with_pixels,
                      discretion);
}

// The images' own size if they share a small one, and colour if any has it.
Frame survey(const ImageFiles& files, Dataset dataset) {
  const Discretion discretion(dataset);
  std::vector<Frame> frames(files.paths.size());
  run_in_parallel(dataset, frames.size(), [&](size_t i) {
    frames[i] = frame_of(read_picture(files, i, false, discretion));
  });
  Frame common = frames[0];
  const bool kept = std::ranges::all_of(frames, [&](const Frame& frame) {
    return frame.height == common.height && frame.width == common.width &&
           std::max(frame.height, frame.width) <= kLargestKeptSide;
  });
  if (!kept) common.height = common.width = kDefaultSide;
  common.channels = std::ranges::max(frames, {}, &Frame::channels).channels;
  return common;
}

Frame training_frame(const ImageFiles& files, Options options, Dataset dataset) {
  Frame frame = options.has("size") && options.has("channels") ? Frame{} : survey(files, dataset);
  if (options.has("size")) {
    const Shape size = options.ints("size");
    require(size.size() == 1 || size.size() == 2, "'size' is one number, or [height, width]");
    frame.height = size.front();
    frame.width = size.back();
  } else {
    dataset.settle_from_rows({{"size", Shape{frame.height, frame.width}}});
  }
  if (options.has("channels")) {
    frame.channels = options.integer("channels");
    require(frame.channels != 2, "'channels' is 1 for grey or 3 for colour, not 2");
  } else {
    dataset.settle_from_rows({{"channels", frame.channels}});
  }
  return frame;
}

Frame model_frame(const std::string& path, const tenon_type& input) {
  require(input.dtype != TENON_I32, path, ": the model does not take images, but texts or tokens");
  const int64_t channels = input.rank == 3 ? input.dims[2] : 1;
  require((input.rank == 2 || input.rank == 3) && (channels == 1 || channels == 3), path,
          ": the model does not take images: a sample was ", dtype_name(input.dtype), " ",
          shape_of(input), " in training");
  if (input.dtype == TENON_F32) {
    warn(text(path, ": the model was trained on reals, so pixels are scaled to 0..1 for it"));
  }
  return {input.dims[0], input.dims[1], channels};
}

void choose_resizing(Frame& frame, Options options) {
  const std::string fit = options.string("fit");
  frame.crop = fit == "crop";
  if (options.has("filter")) {
    frame.filter = options.string("filter") == "bicubic" ? Filter::kBicubic : Filter::kBilinear;
  }
  if (fit != "shortest") return;
  const int64_t side = std::max(frame.height, frame.width);
  frame.shorter_edge = options.has("resize") ? options.integer("resize") : side;
  require(frame.shorter_edge >= side, "'resize' is ", frame.shorter_edge,
          ", which is too small for a 'size' of ", Shape{frame.height, frame.width});
}

void add_images(const ImageFiles& files, const Frame& frame, tenon_split split, Dataset dataset) {
  const tenon_type* input = dataset.request().input;
  const bool as_reals = input != nullptr && input->dtype == TENON_F32;
  const Shape shape{std::ssize(files.paths), frame.height, frame.width, frame.channels};
  void* memory = dataset.add({"inputs", split, as_reals ? TENON_KIND_NUMBERS : TENON_KIND_PIXELS,
                              as_reals ? TENON_F32 : TENON_U8, shape, files.origin});
  const Discretion discretion(dataset);
  // The host's messages would quote the names.
  if (!discretion.is_private() || split == TENON_SPLIT_TEST) {
    for (const std::string& path : files.paths) dataset.name_row(split, path);
  }
  run_in_parallel(dataset, files.paths.size(), [&](size_t row) {
    const size_t start = row * frame.bytes();
    std::vector<uint8_t> pixels(as_reals ? frame.bytes() : 0);
    make_sample(read_picture(files, row, true, discretion), frame,
                as_reals ? pixels.data() : static_cast<uint8_t*>(memory) + start);
    for (size_t i = 0; i < pixels.size(); ++i) {
      static_cast<float*>(memory)[start + i] = pixels[i] / 255.0F;
    }
  });
}

void load(const std::string& path, Options options, Dataset dataset) {
  std::vector<ImageFiles> splits = dataset.wants_targets()
                                       ? find_labelled_images(path, options, Discretion(dataset))
                                       : std::vector{find_images(path)};
  const tenon_type* input = dataset.request().input;
  if (input != nullptr) splits.erase(splits.begin(), splits.end() - 1);
  if (dataset.wants_targets()) {
    const Classes classes(options, splits[0].classes, dataset, LabelsFrom::kFileNames);
    for (size_t i = 0; i < splits.size(); ++i) {
      classes.add_targets(splits[i].classes, splits[i].labels, split_at(i), splits[i].origin);
    }
  }
  Frame frame =
      input != nullptr ? model_frame(path, *input) : training_frame(splits[0], options, dataset);
  choose_resizing(frame, options);
  for (size_t i = 0; i < splits.size(); ++i) add_images(splits[i], frame, split_at(i), dataset);
}

size_t count_files(const std::string& path) { return holds_images(path) ? 1 : 0; }

}  // namespace

constexpr Format kImages{count_files, load};

bool load_given_images(Options options, Dataset dataset) {
  const tenon_data_request& request = dataset.request();
  if (!holds_samples(request)) return false;
  ImageFiles files{"the given images"};
  for (size_t i = 0; i < request.text_count; ++i) {
    const std::string_view content(request.texts[i], request.text_bytes[i]);
    files.contents.push_back(content);
    files.paths.push_back(content.empty() ? request.texts[i]
                                          : text("image ", i, " (counting from 0)"));
  }
  Frame frame = model_frame(files.origin, *request.input);
  choose_resizing(frame, options);
  add_images(files, frame, TENON_SPLIT_TEST, dataset);
  return true;
}

std::vector<Option> image_options() {
  return {{"size", TENON_OPTION_INTS, "", "[height, width], or one number for a square", 1, 4096},
          {"channels", TENON_OPTION_INT, "", "1 for grey, 3 for colour", 1, 3},
          {"fit", TENON_OPTION_TEXT, "stretch", "How an image of other proportions gets that size",
           0, 0, "stretch|crop|shortest"},
          {"resize", TENON_OPTION_INT, "",
           "For the fit \"shortest\", the shorter edge before the centre is cut out", 1, 8192},
          {"filter", TENON_OPTION_TEXT, "", "Resizes exactly as Pillow does with this filter", 0, 0,
           "bilinear|bicubic"},
          classes_option()};
}

}  // namespace tenon::data
