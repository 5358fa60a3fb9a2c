// Runs a depthwise convolution together with its neighbours. A task goes down some rows of the last
// layer, and makes the rows of the earlier ones as they are needed, so that those stay in its
// cache.
#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/conv/layer.h"

namespace hlite {
namespace {

constexpr int64_t kMostLayers = 3;
constexpr int64_t kRowsWorthATask = 48;  // Each task makes the rows under its first window anew.

// A layer, with the ring of padded rows that it reads. Input row r is in slot r % window_rows.
struct Link {
  Layer layer;
  Epilogue epilogue;
  Image input;
  int64_t stride, top, left;  // The last two are its padding.
  int64_t slot_bytes;

  int64_t ring_bytes() const { return round_up(layer.window_rows() * slot_bytes, kCacheLineBytes); }
  bool has_side_padding() const { return slot_bytes > input.row_bytes(); }
};

class Chain : public Step {
 public:
  explicit Chain(const plan::Chain& record);
  void run(Frame& frame) const override;

 private:
  class Task;

  void add_link(const plan::Layer& layer, bool is_last);

  View input_, out_;
  Image image_;  // The result of the last link so far.
  std::vector<Link> links_;
  int64_t widest_slot_ = 0, ring_bytes_ = 0, weight_bytes_ = 0;
  double nanoseconds_ = 0;
};

Chain::Chain(const plan::Chain& record)
    : input_(record.input), out_(record.out), image_(input_of_chain(input_)) {
  require(!record.layers.empty() && record.layers.size() <= kMostLayers,
          "a chain has too few or too many layers");
  for (const plan::Layer& layer : record.layers) add_link(layer, &layer == &record.layers.back());
}

void Chain::add_link(const plan::Layer& record, bool is_last) {
  const Image input = std::exchange(image_, result_of(record, image_));
  if (is_last) check_output_of_chain(out_, input_, image_);
  const auto& [kernel, height, width, window, epilogue] = record;
  const Link& link = links_.emplace_back(
      Link{Layer(record, 1, input.pitch(), image_.pitch()),
           is_last ? Epilogue(epilogue, out_)
                   : Epilogue::movable(epilogue, width * image_.channels, image_.channels),
           input, window[0].stride, window[0].padding_low, window[1].padding_low,
           padded_length(record, 1, input.width) * input.pixel_bytes()});
  nanoseconds_ += link.layer.part_nanoseconds() * height * input_.dims[0];
  weight_bytes_ += link.layer.room_bytes();
  widest_slot_ = std::max(widest_slot_, round_up(link.slot_bytes, kCacheLineBytes));
  ring_bytes_ += link.ring_bytes();
}

class Chain::Task {
 public:
  Task(const Chain& chain, Frame& frame, const std::byte* const* weights, int thread)
      : chain_(chain), frame_(frame), weights_(weights), thread_(thread) {
    zeros_ = Finisher(chain.links_.back().epilogue, frame)
                 .scratch(thread, chain.widest_slot_ + chain.ring_bytes_);
    std::byte* free = zeros_ + chain.widest_slot_;
    for (size_t at = 0; at < chain.links_.size(); ++at) {
      const Link& link = chain.links_[at];
      rings_[at] = std::exchange(free, free + link.ring_bytes());
      const int64_t before = link.left * link.input.pixel_bytes(),
                    after = before + link.input.row_bytes();
      for (int64_t slot = 0; slot < link.layer.window_rows(); ++slot) {
        std::memset(rings_[at] + slot * link.slot_bytes, 0, before);
        std::memset(rings_[at] + slot * link.slot_bytes + after, 0, link.slot_bytes - after);
      }
    }
    std::memset(zeros_, 0, chain.widest_slot_);
  }

  // The rows count through the whole batch.
  void run(Range rows) {
    const Image& image = chain_.image_;
    std::byte* out = frame_.data(chain_.out_);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (row == rows.begin || row % image.height == 0) {
        const Image& input = chain_.links_[0].input;
        input_ = frame_.data(chain_.input_) + row / image.height * input.height * input.row_bytes();
        std::ranges::fill(rows_made_, 0);
      }
      make_row(chain_.links_.size() - 1, row % image.height, out + row * image.row_bytes());
      frame_.check_stop();
    }
  }

 private:
  void make_row(size_t at, int64_t row, std::byte* out) {
    const Link& link = chain_.links_[at];
    const std::byte* inputs[Layer::kMostTaps];
    for (int64_t tap = 0; tap < link.layer.window_rows(); ++tap) {
      inputs[tap] = input_row(at, row * link.stride + tap - link.top);
    }
    const bool is_last = at + 1 == chain_.links_.size();
    const Finisher finisher =
        is_last ? Finisher(link.epilogue, frame_) : Finisher(link.epilogue, frame_, out, 0);
    link.layer.run({inputs, out, {0, link.layer.features()}, weights_[at]}, &finisher, thread_);
  }

  const std::byte* input_row(size_t at, int64_t row) {
    const Link& link = chain_.links_[at];
    if (row < 0 || row >= link.input.height) return zeros_;
    const int64_t bytes = link.input.row_bytes();
    if (at == 0 && !link.has_side_padding()) return input_ + row * bytes;
    std::byte* slot = rings_[at] + row % link.layer.window_rows() * link.slot_bytes;
    if (row >= rows_made_[at]) {
      std::byte* pixels = slot + link.left * link.input.pixel_bytes();
      if (at == 0) {
        std::memcpy(pixels, input_ + row * bytes, bytes);
      } else {
        make_row(at - 1, row, pixels);
      }
      rows_made_[at] = row + 1;
    }
    return slot;
  }

  const Chain& chain_;
  Frame& frame_;
  const std::byte* const* weights_;
  int thread_;
  std::byte* zeros_;
  const std::byte* input_ = nullptr;  // The present image of the batch.
  std::byte* rings_[kMostLayers];
  int64_t rows_made_[kMostLayers];
};

void Chain::run(Frame& frame) const {
  const std::byte* weights[kMostLayers];
  std::byte* room = frame.shared_scratch(weight_bytes_);
  for (size_t at = 0; at < links_.size(); room += links_[at++].layer.room_bytes()) {
    weights[at] = links_[at].layer.prepare_weights(frame, room);
  }
  const int64_t rows = input_.dims[0] * image_.height, threads = frame.threads();
  const int64_t tasks =
      std::min(rows, threads * std::max<int64_t>(rows / kRowsWorthATask / threads, 1));
  frame.parallel_for(tasks, nanoseconds_ / tasks, [&](int64_t begin, int64_t end, int thread) {
    Task(*this, frame, weights, thread)
        .run({share_of(rows, tasks, begin).begin, share_of(rows, tasks, end - 1).end});
  });
}

const bool registered = register_step<Chain, plan::Chain>();

}  // namespace
}  // namespace hlite
