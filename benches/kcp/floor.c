// The cost of the system calls alone, for the datagrams of a KCP bot: a ready-made move each tick,
// two probes and an acknowledgement of each reply every second, and one recv for each datagram.
// Nothing is encoded, encrypted, checked, resent or measured; padding stands in for Noise's tag.
// Works only against `tickswarm serve kcp --no-encryption`. Usage: floor PORT BOTS
#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <zlib.h>

#define LIFETIME_MS 120000
#define TAG "\x7a\x0e" "0123456789abcd"
#define MESSAGE(command, payload) message(command, payload, sizeof payload - 1)

enum { DATA = 81, ACKNOWLEDGE = 82 };
struct segment { uint32_t conv; uint8_t command, fragment; uint16_t window; uint32_t stamp, number, awaited, length; };
struct message { uint16_t length; uint8_t zero, kind; uint32_t sequence; uint16_t rpc, command; uint32_t crc; char payload[64]; };
struct bot { int fd; uint32_t next, awaited, owed_stamp; int owes; };

static struct message message(int command, const char *payload, int length) {
  struct message made = {16 + length, 0, 1, 0, 1, command, crc32(0, (const void *)payload, length), {0}};
  memcpy(made.payload, payload, length);
  return made;
}

static char *put(char *at, struct bot *bot, uint32_t ms, const struct message *message) {
  struct segment header = {bot->fd, DATA, 0, 128, ms, bot->next++, bot->awaited, message->length};
  memcpy(at, &header, sizeof header);
  return (char *)memcpy(at + sizeof header, message, message->length) + message->length;
}

static char *acknowledge(char *at, struct bot *bot) {
  struct segment header = {bot->fd, ACKNOWLEDGE, 0, 128, bot->owed_stamp, bot->awaited - 1, bot->awaited, 0};
  if (!bot->owes) return at;
  bot->owes = 0;
  return (char *)memcpy(at, &header, sizeof header) + sizeof header;
}

static void receive(struct bot *bot) {
  static char in[2048];
  struct segment header;
  for (long at = 0, size = recv(bot->fd, in, sizeof in, MSG_DONTWAIT); at + 24 <= size; at += 24 + header.length) {
    memcpy(&header, in + at, sizeof header);
    if (header.command != DATA) continue;
    bot->awaited += header.number == bot->awaited;
    bot->owes = 1, bot->owed_stamp = header.stamp;
  }
}

int main(int argc, char **argv) {
  if (argc != 3) return fputs("usage: floor PORT BOTS\n", stderr), 2;
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files); files.rlim_cur = files.rlim_max; setrlimit(RLIMIT_NOFILE, &files);
  int count = atoi(argv[2]), poller = epoll_create1(0);
  struct bot *bots = calloc(count, sizeof *bots);
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  const struct message login = MESSAGE(13, "\x12\x05guest"), action = MESSAGE(18, "\x08\x01" TAG),
      ping = MESSAGE(16, "\x08\x80\x80\x80\x80\x80\x34" TAG),
      move = MESSAGE(15, "\x0a\x0f\x0d\0\0\0\x3f\x15\0\0\x80\x42\x1d\0\0\0\x3f\x15\0\0\x80\x42\x18\x80\x80\x80\x80\x80\x34" TAG);
  for (int i = 0; i < count; i++) {
    bots[i].fd = socket(AF_INET, SOCK_DGRAM, 0);
    if (connect(bots[i].fd, (void *)&address, sizeof address)) return perror("floor"), 1;
    epoll_ctl(poller, EPOLL_CTL_ADD, bots[i].fd, &(struct epoll_event){EPOLLIN, {.ptr = &bots[i]}});
  }
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (int ms = 0; ms < LIFETIME_MS; ms++) {
    static struct epoll_event events[4096];
    static char out[512];
    // KCP's interval: each bot has a turn every 10 ms, and every fifth is a tick.
    for (int i = ms % 10; i < count; i += 10) {
      char *end = acknowledge(out, &bots[i]);
      if (i % 50 == ms % 50) end = put(end, &bots[i], ms, bots[i].next ? &move : &login);
      if (i % 1000 == ms % 1000) end = put(put(end, &bots[i], ms, &ping), &bots[i], ms, &action);
      if (end > out) send(bots[i].fd, out, end - out, 0);
    }
    for (int n = epoll_wait(poller, events, 4096, 0); n-- > 0;) receive(events[n].data.ptr);
    if ((due.tv_nsec += 1000000) >= 1000000000) due.tv_nsec -= 1000000000, due.tv_sec++;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
}
