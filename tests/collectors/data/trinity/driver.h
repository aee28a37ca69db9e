/* What the stand-in library and the stand-in driver share. */
#include <stdbool.h>
#include <stdint.h>

#define OPS 4
#define RUN_ID(number) (100 + 7 * (number))
#define RUN_NUMBER(id) (((id) - 100) / 7)

typedef struct __attribute__((packed)) {
  char name[128];
  int64_t cycles, dram_read, dram_write, sram_read, sram_write, start, end;
  uint32_t opcode;
  int64_t prog_seq, exec_seq;
  char reserved[52];
} record;

/* True if STANDIN_FAULT names this fault, and STANDIN_FAULT_AT this run or none. */
bool fault(const char *name, int number);
void note(const char *event, int value);
int driver_submit(void);
void driver_finish(int number, int first_input_byte);
/* How many records the run left, or -1 if it is unfinished or evicted. */
int driver_records(int number, record *records);
