// A TCP server on loopback that sends back what it gets. It prints its port.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_EVENTS = 256, BACKLOG = 4096 };

static void watch(int poller, int socket) {
  epoll_ctl(poller, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLIN, .data.fd = socket});
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, BACKLOG) ||
      getsockname(listener, (struct sockaddr *)&address, &size)) {
    perror("echo");
    return 1;
  }
  printf("%d\n", ntohs(address.sin_port));
  fflush(stdout);
  watch(poller, listener);
  for (;;) {
    struct epoll_event events[MOST_EVENTS];
    int count = epoll_wait(poller, events, MOST_EVENTS, -1);
    for (int i = 0; i < count; i++) {
      char bytes[4096];
      int ready = events[i].data.fd;
      if (ready == listener) {
        watch(poller, accept(listener, NULL, NULL));
        continue;
      }
      ssize_t length = read(ready, bytes, sizeof bytes);
      if (length <= 0 || send(ready, bytes, (size_t)length, MSG_NOSIGNAL) != length) close(ready);
    }
  }
}
