#include <keel/io/csv.h>

#include "support/fixtures.h"

namespace keel {
namespace {

TEST(Csv, AMissingValueIsAnEmptyCellAndANewNameANewColumn) {
  const TemporaryFolder folder;
  CsvLog log(folder / "log.csv", {{"a", "b"}, {}});
  log.append({{"a", 1}, {"b", kMissing}});
  log.append({{"c", 0.5}, {"a", 2e6}});
  EXPECT_EQ(read_file(folder / "log.csv", 100), "a,b,c\n1,,\n2000000,,0.5\n");
}

TEST(Csv, NamesStayText) {
  TemporaryFolder folder;
  const Table table{{"=SUM(A1)", "a,\"b\"\nc", "'quoted"}, {{1, 2, 3}}};
  EXPECT_EQ(table.text(), "'=SUM(A1),\"a,\"\"b\"\"\nc\",''quoted\n1,2,3\n");
  EXPECT_EQ(Table::read(folder.write("log.csv", table.text())).columns, table.columns);
}

TEST(Csv, AHalfWrittenRowIsDroppedAndABadOneNamed) {
  TemporaryFolder folder;
  EXPECT_THAT(Table::read(folder.write("log.csv", "a,b\r\n1,2\r\n3,4")).column("b"),
              ElementsAre(2));
  EXPECT_THAT(message_of([&] { Table::read(folder.write("log.csv", "a\n1\nx\n")); }),
              HasSubstr("log.csv:3: x is not a number"));
}

}  // namespace
}  // namespace keel
