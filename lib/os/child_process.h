// A forked copy of this process, and a channel to it. For programs that have no other threads.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace onnxmend {

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  // If the other side is gone, the next Receive says so.
  void Send(std::string_view bytes) const;
  // Nothing if the other side is gone.
  std::optional<std::string> Receive(size_t size) const;

 private:
  int socket_;
};

class ChildProcess {
 public:
  // What the child prints goes nowhere. Throws std::system_error.
  explicit ChildProcess(const std::function<void(Channel)>& serve);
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
