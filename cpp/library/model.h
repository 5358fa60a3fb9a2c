// An open .hlite file, whose plans are loaded when they first run.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "include/hlite.h"
#include "runtime/executable.h"
#include "saved/saved_file.h"

namespace hlite {

class Mapping {
 public:
  explicit Mapping(const std::string& path);
  Mapping(const Mapping&) = delete;
  ~Mapping();

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

class Model {
 public:
  struct Plan {
    ~Plan() { delete loaded.load(); }

    std::vector<hlite_array> inputs, outputs;
    mutable std::atomic<const Executable*> loaded = nullptr;
  };

  Model(const std::string& path, RunOptions options);

  const std::string& path() const { return path_; }
  // There is at least one.
  const std::vector<Plan>& plans() const { return plans_; }
  size_t find_plan(std::span<const hlite_shape> shapes) const;
  const Executable& executable(size_t plan) const;

 private:
  void require_runnable() const;
  std::string pack_command(const std::string& options) const;

  std::string path_;
  RunOptions options_;
  Mapping mapping_;
  SavedFile file_;
  std::vector<Plan> plans_;
  mutable std::atomic<uint32_t> next_stream_ = 0;  // Each plan has its own random numbers.
};

}  // namespace hlite
