#include "analysis/commands/advise/amounts.h"

#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

TEST(ParseBytes, TakesWhatPeopleType) {
  for (const char* typed :
       {"400MB", "400 mb", " 400M ", "4e8", "4E+8 B", "0.4GB", ".4 G",
        "400,000,000", "400_000 kB", "400\u00A0MB", "400000000 bytes"}) {
    EXPECT_THAT(ParseBytes(typed), Holds(4e8)) << typed;
  }
  EXPECT_THAT(ParseBytes("1.5 GiB"), Holds(3 << 29));
  EXPECT_THAT(ParseBytes("2Ki"), Holds(2048));
  EXPECT_THAT(ParseBytes("0"), Holds(0));
}

TEST(ParseBytes, RefusesTheRest) {
  for (const char* typed : {"", "MB", ".", "e8", "nan", "inf", "1,5 GB",
                            "0,500 GB", "1.2.3", "0x10", "4 0", "1 GB extra"}) {
    EXPECT_THAT(ParseBytes(typed), FailsWith("write it like 400MB")) << typed;
  }
  EXPECT_THAT(ParseBytes("5 ms"), FailsWith("unknown unit"));
  EXPECT_THAT(ParseBytes("-1MB"), FailsWith("negative"));
  EXPECT_THAT(ParseBytes("1.5"), FailsWith("unit missing"));
  EXPECT_THAT(ParseBytes("1e999"), FailsWith("over the limit"));
}

TEST(ParseMilliseconds, NeedsAUnit) {
  for (const char* typed :
       {"2ms", "2000 us", "2000µs", "2e6ns", "0.002 S", "2 milliseconds"}) {
    EXPECT_THAT(ParseMilliseconds(typed), Holds(testing::DoubleEq(2))) << typed;
  }
  EXPECT_THAT(ParseMilliseconds("0"), Holds(0));
  EXPECT_THAT(ParseMilliseconds("5"), FailsWith("needs one of the units"));
  EXPECT_THAT(ParseMilliseconds("5 MB"), FailsWith("needs one of the units"));
  EXPECT_THAT(ParseMilliseconds("1e9 s"), FailsWith("over the limit"));
}

TEST(Amounts, TakesBusRatesWithOrWithoutTheirUnit) {
  for (const char* typed :
       {"16", "16GB/s", "16 gb/s", "16GBps", "16000 MB/s", "16,16, 16 GB/s"}) {
    EXPECT_THAT(ParseBusRates(typed), Holds(BusRates{16, 16, 16})) << typed;
  }
  EXPECT_THAT(ParseBusRates("25,24.5,20"), Holds(BusRates{25, 24.5, 20}));
  EXPECT_THAT(ParseBusRates("16,5"), FailsWith("one rate, or three"));
  EXPECT_THAT(ParseBusRates("128 Gbps"), FailsWith("in bits"));
  EXPECT_THAT(ParseBusRates("0"), FailsWith("above 0"));
}

}  // namespace
}  // namespace streamlab::analysis
