#include "parquet/query.hpp"

#include "parquet/duckdb.hpp"

namespace {

template <void (*kDestroy)(void**)>
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { kDestroy(&held); }

  void* held = nullptr;
};

// It may fetch no extension, load none, and write no file.
bool open_in_memory(int32_t threads, void** database) {
  Handle<duckdb_destroy_config> config;
  const auto set = [&](const char* name, const std::string& value) {
    return duckdb_set_config(config.held, name, value.c_str()) == 0;
  };
  return duckdb_create_config(&config.held) == 0 && set("autoinstall_known_extensions", "false") &&
         set("autoload_known_extensions", "false") && set("temp_directory", "") &&
         set("enable_external_file_cache", "false") && set("threads", std::to_string(threads)) &&
         duckdb_open_ext(nullptr, database, config.held, nullptr) == 0;
}

}  // namespace

void tenon_query(std::shared_ptr<void>& database, const std::string& sql, int32_t threads,
                 const tenon::data::TakeRows& take, std::string& error) {
  if (void* opened = nullptr; !database && open_in_memory(threads, &opened)) {
    database.reset(opened, [](void* held) { duckdb_close(&held); });
  }
  Handle<duckdb_disconnect> connection;
  Handle<duckdb_destroy_prepare> statement;
  if (!database || duckdb_connect(database.get(), &connection.held) != 0) {
    error = "DuckDB cannot start";
    return;
  }
  if (duckdb_prepare(connection.held, sql.c_str(), &statement.held) != 0) {
    const char* message = duckdb_prepare_error(statement.held);
    error = message != nullptr ? message : "DuckDB failed";
    return;
  }
  duckdb_result result{};
  const std::unique_ptr<duckdb_result, void (*)(duckdb_result*)> owned(&result,
                                                                       duckdb_destroy_result);
  for (bool more = duckdb_execute_prepared_streaming(statement.held, &result) == 0; more;) {
    Handle<duckdb_destroy_data_chunk> chunk;
    chunk.held = duckdb_fetch_chunk(result);
    more = chunk.held != nullptr;
    if (!more) break;
    std::vector<tenon::data::ResultColumn> columns;
    for (uint64_t i = 0; i < duckdb_data_chunk_get_column_count(chunk.held); ++i) {
      void* vector = duckdb_data_chunk_get_vector(chunk.held, i);
      columns.emplace_back(duckdb_vector_get_data(vector), duckdb_vector_get_validity(vector));
    }
    take(duckdb_data_chunk_get_size(chunk.held), columns);
  }
  if (const char* message = duckdb_result_error(&result)) error = message;
}
