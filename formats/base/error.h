#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stbpf {

// A failure that ends the command. what() says what failed and why; remedy() says what to do.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string remedy = {})
      : std::runtime_error(cause), remedy_(std::move(remedy)) {}

  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

// The command line is wrong, whatever the state of the machine.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The reader of the output has gone, as `head` does. It ends the command quietly.
class ReaderGone : public Error {
 public:
  ReaderGone() : Error("the reader of the output has gone") {}
};

// The C library's words for an error number.
std::string error_text(int error);

// "`what`: REASON". With no remedy given, it has the usual one for that error number.
Error system_error(std::string_view what, int error = errno, std::string remedy = {});

}  // namespace stbpf
