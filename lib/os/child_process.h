// Another process, and a channel to it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxmend {

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  // If the other side is gone, the next Receive says so.
  void Send(std::string_view bytes) const;
  // False if neither bytes nor the end have come in time.
  bool Await(double seconds) const;
  // Nothing if the other side is gone.
  std::optional<std::string> Receive(size_t size) const;

 private:
  int socket_;
};

class ChildProcess {
 public:
  // What the child prints goes nowhere. Both throw std::system_error.
  // A forked copy of this process. For programs that have no other threads.
  explicit ChildProcess(const std::function<void(Channel)>& serve);
  // Runs a program from the PATH, with the channel as its standard input.
  explicit ChildProcess(const std::vector<std::string>& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills it.
  ~ChildProcess();

  Channel channel() const { return Channel(socket_); }
  // Waits for it to end. Returns the signal's name if it crashed, and nothing if it exited or was
  // killed.
  std::optional<std::string> AwaitCrash();

 private:
  int id_ = 0;
  int socket_ = -1;
};

}  // namespace onnxmend
