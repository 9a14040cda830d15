// What the module libtenon_words.so offers. Only jobs that read words pay to load ICU.
#pragma once

#include <string_view>
#include <vector>

// Appends the words of valid UTF-8 text, of under 2^31 bytes, as views of it. Throws a
// std::runtime_error that gives the cause.
extern "C" __attribute__((visibility("default"))) void tenon_find_words(
    std::string_view text, std::vector<std::string_view>& words);
