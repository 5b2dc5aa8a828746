#include "workers/turns.h"

#include <gtest/gtest.h>

#include "workers/child_process.h"

namespace opsweep {
namespace {

/// What another process says when it asks for a turn while this one holds one, and then once this one has let go.
std::string attempt(Use held, Use wanted) {
  Turns turns;
  ChildProcess other([&](Channel& channel) {
    channel.receive();
    const Turn turn = turns.take(wanted, [&](bool waiting) { channel.send(waiting ? "waits" : "goes on"); });
    channel.send("has it");
  });
  Turn turn = turns.take(held, [](bool) {});
  other.channel().send("ask");
  std::string said = other.channel().receive().value_or("");
  turn.reset();
  while (const std::optional<std::string> line = other.channel().receive()) said += ", " + *line;
  return said;
}

TEST(Turns, OnlyJudgedCallsShareADevice) {
  EXPECT_EQ(attempt(Use::judged, Use::judged), "has it");
  EXPECT_EQ(attempt(Use::judged, Use::timed), "waits, goes on, has it");
  EXPECT_EQ(attempt(Use::timed, Use::judged), "waits, goes on, has it");
  EXPECT_EQ(attempt(Use::timed, Use::timed), "waits, goes on, has it");
}

}  // namespace
}  // namespace opsweep
