#include "base/byte_size.h"
#include "base/format.h"
#include "heap/ledger/ledger.h"
#include "report/json.h"
#include "report/table.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;

struct KindName {
  const char* key;
  const char* row;
  const char* column;
};

// In the order of PageKind.
constexpr KindName kKindNames[kPageKindCount] = {{"heap", "Heap", "Heap"},
                                                 {"anonymous", "Other anonymous", "Anon"},
                                                 {"stack", "Stacks", "Stack"},
                                                 {"file_dirty", "Dirtied file pages", "Dirtied"},
                                                 {"file_clean", "Clean file pages", "Clean"}};

// In the order of DeviceKind.
constexpr KindName kDeviceNames[] = {{"dma_buf", "DMA-BUF"}, {"gpu", "GPU"}, {"other", "Other"}};

// The kernel counts in KiB, so the columns add up as printed.
std::string kib(std::uint64_t bytes) { return bytes == 0 ? "-" : report::grouped(bytes / kKiB); }

std::string kinds_table(const Ledger& ledger) {
  report::Table table({{"KiB"}, {"Private", Align::kRight}, {"Shared", Align::kRight}, {"Total", Align::kRight}});
  const LedgerRow sum = ledger.sum();
  for (std::size_t i = 0; i < kPageKindCount; ++i) {
    const Resident& kind = sum.kinds[i];
    table.add_row({kKindNames[i].row, kib(kind.private_bytes), kib(kind.shared_bytes), kib(kind.bytes())});
    if (static_cast<PageKind>(i) != PageKind::kHeap || kind.bytes() == ledger.heap_unexamined_bytes) continue;
    table.add_row({"  in use", "", "", kib(ledger.heap_in_use_bytes())});
    table.add_row({"  free", "", "", kib(ledger.heap_free_bytes)});
    if (ledger.heap_unexamined_bytes > 0) table.add_row({"  not examined", "", "", kib(ledger.heap_unexamined_bytes)});
  }
  if (ledger.unattributed_bytes != 0)
    table.add_row({"Unattributed", "", "", std::to_string(ledger.unattributed_bytes / 1024)});
  table.add_rule();
  table.add_row({"RSS", kib(sum.total().private_bytes), kib(sum.total().shared_bytes), kib(ledger.rss_bytes)});
  if (ledger.probe_bytes > 0) table.add_row({"  thimble's probe", "", "", kib(ledger.probe_bytes)});
  return table.text();
}

std::string devices_table(const Ledger& ledger) {
  report::Table table(
      {{"KiB held", Align::kRight}, {"Mapped", Align::kRight}, {"In RSS", Align::kRight}, {"Kind"}, {"Device"}});
  for (const DeviceMemory& device : ledger.devices) {
    table.add_row({kib(device.held_bytes), kib(device.mapped_bytes), kib(device.resident_bytes),
                   kDeviceNames[static_cast<int>(device.kind)].row, device.name});
  }
  return table.empty() ? "" : "\n" + table.text();
}

std::string owners_table(const Ledger& ledger, std::size_t top) {
  std::vector<report::Column> columns = {{"KiB", Align::kRight}, {"Private", Align::kRight}};
  for (const KindName& name : kKindNames) columns.push_back({name.column, Align::kRight});
  columns.push_back({"Owner"});
  report::Table table(columns);
  const auto add_row = [&](const LedgerRow& row, const std::string& owner) {
    report::Table::Row cells = {kib(row.total().bytes()), kib(row.total().private_bytes)};
    for (const Resident& kind : row.kinds) cells.push_back(kib(kind.bytes()));
    cells.push_back(owner);
    table.add_row(cells);
  };
  Ledger rest;
  for (std::size_t i = 0; i < ledger.rows.size(); ++i) {
    if (i < top) {
      add_row(ledger.rows[i], ledger.rows[i].owner);
    } else {
      rest.rows.push_back(ledger.rows[i]);
    }
  }
  if (!rest.rows.empty()) add_row(rest.sum(), format("{} more", rest.rows.size()));
  return table.text();
}

void write_kinds(report::JsonWriter& json, const LedgerRow& row) {
  json.key("kinds").begin_object();
  for (std::size_t i = 0; i < kPageKindCount; ++i) {
    json.key(kKindNames[i].key).begin_object().field("bytes", row.kinds[i].bytes());
    json.field("private_bytes", row.kinds[i].private_bytes)
        .field("shared_bytes", row.kinds[i].shared_bytes)
        .end_object();
  }
  json.end_object();
}

}  // namespace

std::string ledger_text(const Ledger& ledger, std::size_t top) {
  std::string text = format("Process {} ({})\nRSS {}, peak {}, proportional share (PSS) {}\n\n", ledger.pid,
                            report::printable(ledger.command), format_byte_size(ledger.rss_bytes),
                            format_byte_size(ledger.peak_rss_bytes), format_byte_size(ledger.pss_bytes));
  text += kinds_table(ledger) + "\n" + owners_table(ledger, top) + devices_table(ledger) + "\nNot seen\n";
  for (const std::string& gap : ledger.not_seen) text += format("  - {}\n", gap);
  return text;
}

std::string ledger_json(const Ledger& ledger) {
  std::string text;
  report::JsonWriter json(text, 2);
  json.begin_object().field("pid", ledger.pid).field("command", ledger.command).field("rss_bytes", ledger.rss_bytes);
  json.field("peak_rss_bytes", ledger.peak_rss_bytes).field("pss_bytes", ledger.pss_bytes);
  json.field("swapped_bytes", ledger.swapped_bytes).field("unattributed_bytes", ledger.unattributed_bytes);
  json.field("probe_bytes", ledger.probe_bytes);
  json.field("heap_in_use_bytes", ledger.heap_in_use_bytes()).field("heap_free_bytes", ledger.heap_free_bytes);
  json.field("heap_unexamined_bytes", ledger.heap_unexamined_bytes);
  write_kinds(json, ledger.sum());
  json.key("devices").begin_array();
  for (const DeviceMemory& device : ledger.devices) {
    json.begin_object().field("kind", kDeviceNames[static_cast<int>(device.kind)].key).field("name", device.name);
    json.field("held_bytes", device.held_bytes).field("mapped_bytes", device.mapped_bytes);
    json.field("resident_bytes", device.resident_bytes).end_object();
  }
  json.end_array();
  json.key("owners").begin_array();
  for (const LedgerRow& row : ledger.rows) {
    json.begin_object().field("name", row.owner).field("bytes", row.total().bytes());
    write_kinds(json, row);
    json.end_object();
  }
  json.end_array().key("not_seen").begin_array();
  for (const std::string& gap : ledger.not_seen) json.value(gap);
  json.end_array().end_object();
  return text + "\n";
}

}  // namespace thimble::heap
