// What the commands that run a recipe share: flags, opening the recipe, preparing a trainer.
#pragma once

#include <array>

#include <nlohmann/json.hpp>

#include "arguments.hpp"
#include "tenon/train.hpp"

namespace tenon::app {

using Json = nlohmann::json;

// A command's own flags among those that every job takes.
// How a table's file is written. Each is also a key of [data].
inline const std::array<Flag, 3> kDialectFlags{
    {{"encoding", "NAME", "a text file's encoding, such as windows-1252"},
     {"decimal", "MARK", "a CSV file's decimal mark, a point or a comma, where that is in doubt"},
     {"thousands", "MARK", "the mark between the thousands of a CSV file's numbers"}}};

std::vector<Flag> job_flags(std::initializer_list<Flag> own);
TrainerOptions trainer_options(const Arguments& arguments);
// With the keys that the flags replace.
Recipe open_recipe(const std::string& name, const Arguments& arguments);
// As a value for Recipe::set, which would take a bare 1 or true for something else.
std::string toml_text(const std::string& words);
void apply_flags(const Recipe& recipe, const Arguments& arguments);
Trainer prepare(const Context& context, const Recipe& recipe, const TrainerOptions& options);
std::string device_reason(const Context& context, const TrainerOptions& options,
                          const Json& report);
// Passes on `error`, with what to do if it is about an unavailable device.
[[noreturn]] void fail_with_advice(const Context& context, const TrainerOptions& options,
                                   const Error& error);
// A job must not spend its GPU hours on the CPU unnoticed.
void require_allocated_gpu(const Context& context, const TrainerOptions& options,
                           const Json& report);

// Nothing in a job of one rank.
void print_ranks(const Json& report);
void print_json(const Json& result);

}  // namespace tenon::app
