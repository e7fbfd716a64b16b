#include "formats/output/common/escape.h"
#include "formats/output/common/exact_bytes.h"
#include "formats/output/common/origins.h"
#include "formats/output/common/parallel_renderer.h"
#include "formats/output/text/record_writer.h"
#include "formats/output/text/text_stream.h"
#include "formats/output/text/text_summary.h"

namespace stbpf {
namespace {

class TextRenderer final : public PartRenderer {
 public:
  TextRenderer(const RenderOptions& options, std::span<const Source> sources, Output output)
      : stream_(std::move(output)),
        origins_(sources, options.stack_style),
        summaries_(sources.size()),
        stacks_(options.stack_style),
        annotate_(options.annotate),
        marked_(options.annotate || stream_.is_terminal()),
        records_(stream_, marked_) {}

  void write(std::span<const Entry> entries) override {
    while (!entries.empty()) {
      const Entry& entry = entries.front();
      size_t taken = 1;
      if (entry.is_loss()) [[unlikely]] {
        write_loss(entry);
      } else if (!marked_ && is_lone_bytes(entry)) {
        taken = stream_.copy_bytes(entries);
      } else {
        write_entry(entry);
      }
      stream_.settle();
      entries = entries.subspan(taken);
    }
  }

  // A summary takes many entries, and a loss that is not shown needs its offset.
  bool stands_alone(std::span<const Entry> entries) const override {
    return std::ranges::none_of(entries, [&](const Entry& entry) {
      return entry.probe() == STBPF_PROBE_SUMMARY || (!marked_ && entry.is_loss());
    });
  }
  bool is_worth_copying(std::span<const Entry> entries) const override {
    return marked_ || std::ranges::none_of(entries, is_lone_bytes);
  }
  void write_part(std::string_view text, bool needs_new_line) override {
    stream_.append_part(text, needs_new_line);
  }
  void begin_part() override { stream_.begin_part(); }
  bool part_needs_new_line() const override { return stream_.part_needs_new_line(); }

  void flush() override { stream_.flush(); }

  RenderNotes finish() override {
    for (TextSummary& summary : summaries_) {
      scratch_.clear();
      summary.close(scratch_);
      write_lines(scratch_.view());
    }
    stream_.finish();
    losses_.report(notes_);
    return notes_;
  }

 private:
  TextBuffer& out() { return stream_.text(); }

  TextStyle style_of(const Entry& entry) const {
    return {origins_.of(entry).symbolizer, stacks_, marked_};
  }

  void write_loss(const Entry& entry) {
    if (!marked_) {
      losses_.add(STBPF_NO_CPU, stream_.offset(), entry.lost);
      return;
    }
    stream_.start_line();
    append_loss(out(), entry, origins_.of(entry).trace);
    out().append('\n');
  }

  void write_entry(const Entry& entry) {
    const Plan& plan = origins_.of(entry).plan;
    // A summary takes many entries, and only its title is annotated.
    const bool annotated = annotate_ && entry.probe() != STBPF_PROBE_SUMMARY;
    if (annotated) {
      stream_.start_line();
      append_annotation(out(), entry);
      records_.end_annotation();
    }
    notes_.undecoded_records += plan.visit(entry, [&](const auto& view) {
      write_record(entry, view);
      stream_.settle();
    });
    if (marked_ && flaws_of(entry) != 0) [[unlikely]] {
      if (const Flaws flaws = plan.unplaced_flaws(entry); flaws != 0) {
        write_lines(flaw_marks(flaws) + "\n");
      }
    }
    if (annotated) {
      stream_.start_line();
    }
  }

  // 2027-01-02T08:54:20.123456789Z cpu1 bash[1234/1235] on_enter:
  void append_annotation(TextBuffer& text, const Entry& entry) {
    const Literal& label = origins_.label(entry, [&](TextBuffer& to) { describe(to, entry); });
    char* to = text.reserve(TimeText::kSize + 1 + label.size());
    text.commit(label.put(entry.timed() ? put_text(origins_.put_time(to, entry), " ") : to));
    if (const auto cgroup = cgroup_of(entry)) {
      append_word(text, *cgroup);
      text.append(": ");
    }
  }

  void describe(TextBuffer& text, const Entry& entry) const {
    const Origin& origin = origins_.of(entry);
    if (!origin.trace.empty()) {
      append_word(text, origin.host + ":" + origin.trace);
      text.append(' ');
    }
    if (entry.cpu != STBPF_NO_CPU) {
      text.append("cpu");
      append_unsigned(text, entry.cpu);
      text.append(' ');
    }
    if (entry.names_task()) {
      append_word(text, entry.comm());
      text.append('[');
      append_unsigned(text, entry.task->pid);
      text.append('/');
      append_unsigned(text, entry.task->tid);
      text.append("] ");
    }
    append_word(text, probe_name(origin.plan.schema(), entry.probe()));
    text.append(": ");
  }

  void write_lines(std::string_view lines) {
    if (!lines.empty()) {
      stream_.start_line();
      out().append(lines);
    }
  }

  template <typename View>
  void write_record(const Entry& /*entry*/, const View& view) {
    records_.write(view);
  }

  void write_record(const Entry& entry, const StructRecord& view) {
    if (annotate_ || !view.plan->is_chunk_header) {
      append_event_lines(out(), scratch_, view, entry, style_of(entry));
    }
  }

  void write_record(const Entry& entry, const StackRecord& view) {
    stream_.start_line();
    append_stack_lines(out(), view, style_of(entry));
  }

  void write_record(const Entry& entry, const SummaryRecord& view) {
    if (entry.probe() != STBPF_PROBE_SUMMARY) {
      ++notes_.undecoded_records;
      return;
    }
    annotation_.clear();
    if (annotate_) {
      append_annotation(annotation_, entry);
    }
    scratch_.clear();
    summaries_[entry.source].add(scratch_, view, entry, style_of(entry), annotation_.view());
    write_lines(scratch_.view());
  }

  TextStream stream_;
  Origins origins_;
  std::vector<TextSummary> summaries_;  // by source
  StackStyle stacks_;
  bool annotate_;
  bool marked_;  // the output need not be exact, so it shows flaws and losses
  RecordWriter records_;
  TextBuffer scratch_;
  TextBuffer annotation_;
  LossOffsets losses_;
  RenderNotes notes_;
};

}  // namespace

HeaderNeeds text_header_needs(const RenderOptions& options, const Schema& schema) {
  if (options.annotate) {
    return {true, true};
  }
  // What an address means depends on when it was taken, and a user address on whose it is.
  HeaderNeeds needs;
  for (const Event& event : schema.events) {
    if (event.kind == EventKind::structure && options.stack_style != StackStyle::addresses) {
      const Extent& extent = schema.types[event.type].extent;
      needs.time |= extent.kernel_addresses || extent.user_addresses;
      needs.task |= extent.user_addresses;
    }
  }
  return needs;
}

std::unique_ptr<Renderer> make_text_renderer(const RenderOptions& options,
                                             std::span<const Source> sources, Output output) {
  return make_parallel_renderer(make_part_renderer<TextRenderer>, options, sources,
                                std::move(output));
}

}  // namespace stbpf
