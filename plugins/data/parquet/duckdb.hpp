// The part of DuckDB's stable C API that is used. conda-forge packages the library without a
// header.
#pragma once

#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

struct duckdb_result {
  uint64_t unused_counts[3];
  void* unused_pointers[2];
  void* internal_data;
};

// Every handle is a pointer, and a call that gives an int gives 0 for success.
int duckdb_create_config(void** config);
int duckdb_set_config(void* config, const char* name, const char* value);
void duckdb_destroy_config(void** config);
int duckdb_open_ext(const char* path, void** database, void* config, char** error);
void duckdb_close(void** database);
int duckdb_connect(void* database, void** connection);
void duckdb_disconnect(void** connection);
int duckdb_prepare(void* connection, const char* query, void** statement);
const char* duckdb_prepare_error(void* statement);
void duckdb_destroy_prepare(void** statement);
int duckdb_execute_prepared_streaming(void* statement, duckdb_result* result);
const char* duckdb_result_error(duckdb_result* result);
void duckdb_destroy_result(duckdb_result* result);
void* duckdb_fetch_chunk(duckdb_result result);
void duckdb_destroy_data_chunk(void** chunk);
uint64_t duckdb_data_chunk_get_size(void* chunk);
uint64_t duckdb_data_chunk_get_column_count(void* chunk);
void* duckdb_data_chunk_get_vector(void* chunk, uint64_t column);
void* duckdb_vector_get_data(void* vector);
uint64_t* duckdb_vector_get_validity(void* vector);
}
// NOLINTEND(readability-identifier-naming)
