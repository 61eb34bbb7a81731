// The cost of the system calls alone, for the traffic of a WebSocket bot: a ready-made move each tick,
// two probes every second, and one recv whenever there is something to read. Nothing is encoded,
// parsed or measured. Works only against `tickswarm serve websocket`. Usage: floor PORT BOTS
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>

#define LIFETIME_MS 120000
#define UPGRADE "GET /play HTTP/1.1\r\nSec-WebSocket-Key: a\r\n\r\n"

// A mask of zeros leaves the text as it is.
static char *put(char *at, const char *text) {
  size_t length = strlen(text);
  memcpy(at, (char[]){(char)0x81, (char)(0x80 | length), 0, 0, 0, 0}, 6);
  return (char *)memcpy(at + 6, text, length) + length;
}

int main(int argc, char **argv) {
  if (argc != 3) return fputs("usage: floor PORT BOTS\n", stderr), 2;
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files); files.rlim_cur = files.rlim_max; setrlimit(RLIMIT_NOFILE, &files);
  int count = atoi(argv[2]), poller = epoll_create1(0), *sockets = calloc(count, sizeof *sockets);
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  static char in[65536], hello[64], tick[512];
  char *hello_end = put(hello, "{\"t\":\"hello\",\"id\":1,\"d\":{}}");
  char *move_end = put(tick, "{\"t\":\"move\",\"d\":{\"x\":-12.345678901234567,\"z\":7.6543210987654321}}");
  char *probes_end = put(put(move_end, "{\"t\":\"ping\",\"id\":10,\"d\":{}}"), "{\"t\":\"skill\",\"id\":11,\"d\":{\"skill\":3}}");
  for (int i = 0; i < count; i++) {
    int fd = sockets[i] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (void *)&address, sizeof address)) return perror("floor"), 1;
    send(fd, UPGRADE, sizeof UPGRADE - 1, 0);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
  }
  for (int i = 0; i < count; i++) recv(sockets[i], in, sizeof in, 0);
  for (int i = 0; i < count; i++) send(sockets[i], hello, hello_end - hello, 0);
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (int ms = 0; ms < LIFETIME_MS; ms++) {
    static struct epoll_event events[4096];
    for (int i = ms % 50; i < count; i += 50)
      send(sockets[i], tick, (i % 1000 == ms % 1000 ? probes_end : move_end) - tick, 0);
    for (int n = epoll_wait(poller, events, 4096, 0); n-- > 0;) recv(events[n].data.fd, in, sizeof in, MSG_DONTWAIT);
    if ((due.tv_nsec += 1000000) >= 1000000000) due.tv_nsec -= 1000000000, due.tv_sec++;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
}
