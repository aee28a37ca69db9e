/* A stand-in for the kernel driver. Preloaded, it answers ioctls on the ordinary file STANDIN_NODE, and no other. */
#define _GNU_SOURCE
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define RETAINED 32
#define MAX_RUNS 200000

static atomic_int submitted;
static struct { atomic_bool finished; bool profiled; int input; } runs[MAX_RUNS];

bool fault(const char *name, int number) {
  const char *wanted = getenv("STANDIN_FAULT"), *at = getenv("STANDIN_FAULT_AT");
  return wanted && !strcmp(wanted, name) && (!at || atoi(at) == number);
}

void note(const char *event, int value) {
  FILE *log = getenv("STANDIN_LOG") ? fopen(getenv("STANDIN_LOG"), "a") : NULL;
  if (log) fprintf(log, "%s %d\n", event, value), fclose(log);
}

static bool profiling(void) {
  long size = 0;
  FILE *file = getenv("STANDIN_SWITCH") ? fopen(getenv("STANDIN_SWITCH"), "r") : NULL;
  if (file) fscanf(file, "%ld", &size), fclose(file);
  return size > 0 && !fault("no-buffer", 0);
}

int driver_submit(void) { return submitted++; }

void driver_finish(int number, int first_input_byte) {
  runs[number].input = first_input_byte;
  runs[number].profiled = profiling();
  runs[number].finished = true;
}

/* A load of 600 cycles; a convolution that lasts 1000 plus the run's id; a store hidden behind it; a softmax. */
int driver_records(int number, record *records) {
  if (number < 0 || number >= submitted || number < submitted - RETAINED || !runs[number].finished) return -1;
  int64_t zero = 1000000LL * number, conv = 1000 + RUN_ID(number);
  record all[OPS] = {
      {"ADMA_IN", 600, 4800, 0, 0, 4800, zero, zero + 600, 0x02, 0, 0},
      {"CONV_I8", conv, 0, 0, 9000, 500, zero + 600, zero + 600 + conv, 0x14, 1, 1},
      {"ADMA_OUT", 100, 0, 500 + runs[number].input, 500, 0, zero + 700, zero + 800, 0x03, 2, 2},
      {"SOFTMAX_I8", 300, -1, -1, 50, 50, zero + 600 + conv, zero + 900 + conv, 0x5C, 3, 3},
  };
  memcpy(records, all, sizeof all);
  if (fault("garbage", number)) memset(records, 0x7F, sizeof all);
  return fault("empty", number) ? 0 : fault("short", number) ? OPS - 1 : OPS;
}

static int find(int id, record *records) {
  int number = RUN_NUMBER(id);
  if (fault("other-ids", 0) || RUN_ID(number) != id || number < 0 || number >= submitted) return -1;
  return runs[number].finished && runs[number].profiled ? driver_records(number, records) : -1;
}

static int answer(unsigned long request, void *argument) {
  record records[OPS];
  if (request == 0x80048801) {
    *(uint32_t *)argument = (fault("emulated", 0) ? 4 : 3) << 24 | 0x020100;
  } else if (request == 0x81208835) {
    struct __attribute__((packed)) {
      int32_t app;
      uint32_t count;
      struct __attribute__((packed)) { int32_t id; uint64_t model; int32_t priority, status, times[2]; } entries[10];
    } *stats = argument;
    int number = submitted > RETAINED ? submitted - RETAINED : 0;
    for (stats->count = 0; stats->count < 10 && number < submitted; number++) {
      stats->entries[stats->count].id = fault("other-ids", 0) ? number : RUN_ID(number);
      stats->entries[stats->count++].status = fault("timeout", number) ? 1 : runs[number].finished ? 4 : 3;
    }
  } else if (request == 0xC0248836) {
    struct __attribute__((packed)) { int32_t id; int64_t cycles; uint32_t ops; int64_t in, out; uint32_t size; } *meta;
    meta = argument;
    int count = find(meta->id, records);
    if (count < 0) return ENOENT;
    *meta = (__typeof__(*meta)){meta->id, 2000 + meta->id, count, -1, -1, count * sizeof(record)};
  } else if (request == (sizeof(void *) == 8 ? 0xC0148837 : 0xC0108837)) {
    struct __attribute__((packed)) { int32_t id; uint32_t position, size; void *to; } *buffer = argument;
    int count = find(buffer->id, records);
    if (count < 0) return ENOENT;
    if (buffer->position + buffer->size > count * sizeof(record)) return ERANGE;
    memcpy(buffer->to, (char *)records + buffer->position, buffer->size);
  } else {
    return ENOTTY;
  }
  return 0;
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  struct stat asked, node;
  const char *path = getenv("STANDIN_NODE");
  if (path && !fstat(descriptor, &asked) && !stat(path, &node) && asked.st_dev == node.st_dev &&
      asked.st_ino == node.st_ino)
    return (errno = answer(request & 0xFFFFFFFF, argument)) ? -1 : 0;
  return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, argument);
}
