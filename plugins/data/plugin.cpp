#include "sources.hpp"
#include "text/labels.hpp"

namespace tenon::data {
namespace {

// Where several formats recognise a path, the one with the most telling files reads it.
enum Likeness { kLines = 1, kAnyTable, kNumbers, kPictures, kTexts, kNamedFiles };

void offer_format(const Registrar& registrar, const Description& description, Format format,
                  Likeness likeness, DataSource source = {}) {
  source.load = [format, name = description.name](const char* path, Options options,
                                                  Dataset dataset) {
    if (format.load == kImages.load && load_given_images(options, dataset)) return;
    if (format.load == kTable.load && load_given_table(options, dataset)) return;
    if (load_given_texts(format, options, dataset)) return;
    require(path != nullptr, "'", name, "' is a file format; give its folder with --data");
    format.load(path, options, dataset);
  };
  source.recognizes = [format, likeness](const char* path) -> int32_t {
    if (format.count_files(path) == 0) return 0;
    return likeness == kAnyTable && has_text_column(path) ? kTexts : likeness;
  };
  registrar.data_source(description, source);
}

void offer(const Registrar& registrar) {
  offer_format(
      registrar,
      {"idx", "A folder of IDX files named as MNIST's, gzipped or not", {classes_option()}}, kIdx,
      kNamedFiles);
  offer_format(registrar, {"cifar", "A folder of CIFAR-10 binary batches"}, kCifar, kNamedFiles);
  offer_format(registrar, {"images", "Images in a folder for each class", image_options()}, kImages,
               kPictures);
  offer_format(registrar,
               {"arrays", "NumPy's .npz or .npy files, or a safetensors file", array_options()},
               kArrays, kNamedFiles, {.open_table = open_array_points});
  offer_format(
      registrar,
      {"table", "A CSV, JSON Lines or Parquet file, or a folder with train.csv and test.csv",
       table_options()},
      kTable, kNumbers, {.open_table = open_points});
  offer_format(registrar,
               {"text_csv", "A CSV of texts and labels, or a folder with train.csv and test.csv",
                text_csv_options()},
               kTextCsv, kAnyTable);
  offer_format(registrar,
               {"text_lines", "A folder with a file of lines for each class", text_lines_options()},
               kTextLines, kLines);
  offer_named_sets(registrar);
  offer_random(registrar);
  offer_augmentations(registrar);
}

}  // namespace
}  // namespace tenon::data

TENON_PLUGIN("data", TENON_VERSION, tenon::data::offer)
