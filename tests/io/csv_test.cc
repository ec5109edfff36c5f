#include <keel/io/formats/csv.h>

#include <keel/core/text.h>
#include <keel/io/formats/epoch_log.h>

#include "support/fixtures.h"

namespace keel {
namespace {

TEST(Csv, NamesAndNotesStayText) {
  TemporaryFolder folder;
  const Table table{{"=SUM(A1)", "a,\"b\"\nc", "'quoted"}, {{{"-1", "@note", "a;b"}}}};
  EXPECT_EQ(table.text(), "'=SUM(A1),\"a,\"\"b\"\"\nc\",''quoted\n-1,'@note,\"a;b\"\n");
  const Table back = Table::read(folder.write("log.csv", table.text()));
  EXPECT_EQ(back.columns, table.columns);
  EXPECT_EQ(back.rows.at(0).cells, table.rows[0].cells);
}

TEST(Csv, ReadsFilesAsPeopleSaveThem) {
  TemporaryFolder folder;
  for (const std::string text : {
           "a,b\n1,0.5\n2,-3\n",
           "a,b\r1,0.5\r2,-3",
           "\xEF\xBB\xBF\"A\",\"B\"\r\n\"1\",\"0.5\"\r\n\r\n  \r\n\"2\",\"-3\"\r\n,\r\n",
           "a;b;\n1;0,5;\n2;-3;\n",
           "b \ta \n0.5\t1\n-3\t2\n",
           "a, b, notes\n1, 5E-1, \"fell,\ntwice\"\n2, -3\n",
           "a,b,c\n1,0.5,7\n2,-3,7\n3,4",
       }) {
    const Table table = Table::read(folder.write("log.csv", text));
    EXPECT_THAT(table.numbers("a"), ElementsAre(1, 2)) << text;
    EXPECT_THAT(table.numbers("b"), ElementsAre(0.5, -3)) << text;
  }
}

TEST(Csv, ReadsALogUnderATitleAndWithAnyNotes) {
  TemporaryFolder folder;
  for (const std::string text : {
           "My run, seed 1\n\nepoch,return_mean\n1,0.5\n2,1e-7\n3,4\n",
           "sep=;\nEpoch;Return Mean\n1;0,5\n2;1.0e-7\n3;4\n",
           "epoch,return_mean,notes\n1,0.5,3\n2,1e-7,\"the \"\"big\"\" net\"\n3,4,\n",
       }) {
    const Table table = Table::read(folder.write("log.csv", text));
    EXPECT_THAT(table.numbers("return_mean"), ElementsAre(0.5, 1e-7, 4)) << text;
  }
  EXPECT_EQ(Table::read(folder.write("log.csv", "notes\n'tis fine\n")).rows.at(0).cells[0],
            "'tis fine");
}

TEST(Csv, WhatCannotBeReadIsNamed) {
  TemporaryFolder folder;
  const auto fault = [&](const std::string& text) {
    return message_of([&] { return Table::read(folder.write("log.csv", text)).numbers("a"); });
  };
  EXPECT_THAT(fault("a\n1\n\nx\n"), HasSubstr("log.csv:4: a is x, which is not a number"));
  EXPECT_THAT(fault("a;b\n1,024;1\n"), HasSubstr("a is 1,024, which is not a number"));
  EXPECT_THAT(fault("a;b\n1.024;0,5\n"), HasSubstr("1.024 has a point"));
  EXPECT_THAT(fault("Title\na,b\n1,2\n"), HasSubstr("2 cells under 1 column name"));
  EXPECT_THAT(fault("a,b\n1\n2,3\n"), HasSubstr("log.csv:2: 1 cell under 2"));
  EXPECT_THAT(fault("a,b\n1,\"2\n3,4\"\n5,6\n"), HasSubstr("log.csv:2: a stray quote"));
  EXPECT_THAT(fault("b,c\n1,2\n"), HasSubstr("there is no column a"));
  EXPECT_THAT(fault({"\xFF\xFEz\0\n\0", 6}), HasSubstr("is UTF-16"));
}

class EpochLogs : public testing::Test {
 protected:
  [[nodiscard]] std::string text(const std::string& name = "log.csv") const {
    return read_file(folder_ / name, 1000);
  }
  [[nodiscard]] EpochLog open(int64_t last_epoch) const {
    return {folder_ / "log.csv", {"epoch", "a"}, last_epoch};
  }

  TemporaryFolder folder_;
};

TEST_F(EpochLogs, AMissingValueIsAnEmptyCellAndANewNameANewColumn) {
  EpochLog log = open(0);
  log.append({{"epoch", 1}, {"a", kMissing}});
  log.append({{"A", 0.5}, {"epoch", 2}, {"a", 2e6}});
  log.append({{"epoch", 3}, {"b", 1}});
  EXPECT_EQ(text(), "epoch,a,A,b\n1,,,\n2,2000000,0.5,\n3,,,1\n");
}

TEST_F(EpochLogs, RowsAreKeptByEpochWithTheirNotes) {
  folder_.write("log.csv", "Epoch;A;notes\r4;40\r2;20;good\r3;30\r1;10,5");
  open(3).append({{"epoch", 4}, {"a", 41}});
  EXPECT_EQ(text(), "epoch,a,notes\n1,10.5,\n2,20,good\n3,30,\n4,41,\n");
}

TEST_F(EpochLogs, AFileThatCannotBeReadWholeIsKeptAside) {
  int copy = 0;
  for (const std::string damaged :
       {"epoch,a\n1,10\n2,\"20\n3,30\n", "epoch,a\n1,10\nmean,20\n3,30\n",
        "epoch,a\n1,10\n1,20\n3,30\n"}) {
    folder_.write("log.csv", damaged);
    testing::internal::CaptureStderr();
    static_cast<void>(open(3));
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("log.csv:3: "));
    EXPECT_EQ(text(), "epoch,a\n1,10\n3,30\n");
    EXPECT_EQ(text(concat("log-unreadable-", ++copy, ".csv")), damaged);
  }
}

TEST_F(EpochLogs, NoRowIsLostToAnEditorsSave) {
  EpochLog log = open(0);
  log.append({{"epoch", 1}, {"a", 10}});
  log.append({{"epoch", 2}, {"a", 20}});
  write_atomically(folder_ / "log.csv", "epoch,a,notes\n1,10,stale\n");
  log.append({{"epoch", 3}, {"a", 30}});
  EXPECT_EQ(text(), "epoch,a,notes\n1,10,stale\n2,20,\n3,30,\n");
  folder_.write("log.csv", "epoch,a,notes\n1,10,in place");
  log.append({{"epoch", 4}, {"a", 40}});
  remove(folder_ / "log.csv");
  log.append({{"epoch", 5}, {"a", 50}});
  EXPECT_EQ(text(), "epoch,a,notes\n1,10,in place\n2,20,\n3,30,\n4,40,\n5,50,\n");
}

TEST_F(EpochLogs, ASaveOfTheSameSizeIsNoticed) {
  EpochLog log = open(0);
  log.append({{"epoch", 1}, {"a", 10}});
  const auto file = folder_.write("log.csv", "epoch;a\n1;10\n");
  last_write_time(file, last_write_time(file) + std::chrono::seconds(1));
  log.append({{"epoch", 2}, {"a", 20}});
  EXPECT_EQ(text(), "epoch,a\n1,10\n2,20\n");
}

}  // namespace
}  // namespace keel
