// The cost of the system calls alone: per bot, one send of a ready-made frame each tick, 1.2
// positions a second, and one recv whenever data waits. Frames are encrypted before the loop starts,
// and nothing that arrives is parsed. Works only against `tickswarm serve mms --no-flood-guard`.
// Usage: floor PORT BOTS SECONDS. It prints a line when the loop starts.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>

#define TICK_MS 50
#define POSITION_MS 833
#define SLOT 64

static const unsigned char KEY_AND_IV[] = "0123456789abcdef fedcba9876543210";
static unsigned char sink[1 << 16];

// Writes a frame with its zero byte, and returns its length.
static int frame(unsigned char *out, const char *head, const void *data, int length, EVP_CIPHER_CTX *cipher) {
  unsigned char message[1024];
  int start = strlen(head);
  memcpy(message, head, start);
  if (cipher) EVP_EncryptUpdate(cipher, message + start, &length, data, length);
  else memcpy(message + start, data, length);
  return EVP_EncodeBlock(out, message, start + length) + 1;
}

// Sends a frame, and reads so many into `sink`.
static void ask(int fd, const char *head, const void *data, int length, EVP_CIPHER_CTX *cipher, int answers) {
  unsigned char out[1024];
  send(fd, out, frame(out, head, data, length, cipher), MSG_NOSIGNAL);
  for (int filled = 0; answers > 0;) {
    int got = recv(fd, sink + filled, sizeof sink - filled, 0);
    if (got <= 0) perror("floor"), exit(1);
    while (got-- > 0) answers -= sink[filled++] == 0;
  }
}

static EVP_CIPHER_CTX *join(int fd, int bot) {
  unsigned char der[1024], sealed[512];
  int length = 0;
  ask(fd, "\1GET ", "", 0, NULL, 2);
  for (unsigned char *c = sink; *c; c++)
    if (*c != '\n') sink[length++] = *c;
  const unsigned char *public = der + strlen("\1KEY ");
  EVP_PKEY_CTX *rsa = EVP_PKEY_CTX_new(d2i_PUBKEY(NULL, &public, EVP_DecodeBlock(der, sink, length)), NULL);
  size_t size = sizeof sealed;
  EVP_PKEY_encrypt_init(rsa);
  EVP_PKEY_CTX_set_rsa_padding(rsa, RSA_PKCS1_OAEP_PADDING);
  EVP_PKEY_encrypt(rsa, sealed, &size, KEY_AND_IV, sizeof KEY_AND_IV - 1);
  ask(fd, "\2AES ", sealed, size, NULL, 0);
  EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
  EVP_EncryptInit(cipher, EVP_aes_128_cfb128(), KEY_AND_IV, KEY_AND_IV + 17);
  char account[64];
  ask(fd, "\3REGST ", account, sprintf(account, "bot%d@example.test pw bot%d", bot, bot), cipher, 2);
  return cipher;
}

// Each slot holds one frame, and its length in the last byte.
static unsigned char *prepare(unsigned char *slot, const char *head, const char *text, EVP_CIPHER_CTX *cipher) {
  slot[SLOT - 1] = frame(slot, head, text, strlen(text), cipher);
  return slot + SLOT;
}

int main(int argc, char **argv) {
  if (argc != 4) return fputs("usage: floor PORT BOTS SECONDS\n", stderr), 2;
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files); files.rlim_cur = files.rlim_max; setrlimit(RLIMIT_NOFILE, &files);
  int bots = atoi(argv[2]), seconds = atoi(argv[3]), poller = epoll_create1(0), on = 1;
  int *fds = calloc(bots, sizeof *fds);
  EVP_CIPHER_CTX **ciphers = calloc(bots, sizeof *ciphers);
  struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  for (int i = 0; i < bots; i++) {
    fds[i] = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fds[i], (void *)&address, sizeof address)) return perror("floor"), 1;
    setsockopt(fds[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ciphers[i] = join(fds[i], i);
    epoll_ctl(poller, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){EPOLLIN, {.fd = fds[i]}});
  }
  unsigned char *frames = calloc((size_t)bots * seconds * 22, SLOT), *next = frames;
  for (int ms = 0; ms < seconds * 1000; ms++) {
    for (int i = ms % TICK_MS; i < bots; i += TICK_MS)
      next = prepare(next, "\3DIR ", "-0.050 0.000 0.050 0.00000", ciphers[i]);
    for (int i = ms % POSITION_MS; i < bots; i += POSITION_MS)
      next = prepare(next, "\3POS ", "10 9 -20 0.000 0.707 0.000 0.707 ", ciphers[i]);
  }
  puts("started"), fflush(stdout);
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  next = frames;
  for (int ms = 0; ms < seconds * 1000; ms++) {
    static struct epoll_event events[4096];
    for (int i = ms % TICK_MS; i < bots; i += TICK_MS, next += SLOT) send(fds[i], next, next[SLOT - 1], MSG_NOSIGNAL);
    for (int i = ms % POSITION_MS; i < bots; i += POSITION_MS, next += SLOT) send(fds[i], next, next[SLOT - 1], MSG_NOSIGNAL);
    for (int n = epoll_wait(poller, events, 4096, 0); n-- > 0;)
      if (recv(events[n].data.fd, sink, sizeof sink, MSG_DONTWAIT) == 0) return fputs("floor: dropped\n", stderr), 1;
    if ((due.tv_nsec += 1000000) >= 1000000000) due.tv_nsec -= 1000000000, due.tv_sec++;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
}
