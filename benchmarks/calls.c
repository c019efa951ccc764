// Runs for the seconds given, in a few thousand different stacks that are 17 calls deep.
#include <stdlib.h>
#include <time.h>

enum { FUNCTIONS = 16, DEPTH = 16, PATHS = 2000 };
typedef void Step(int depth, unsigned path);
extern Step *steps[FUNCTIONS];
volatile unsigned long sink;

#define STEP(n)                                                            \
    __attribute__((noinline)) void step##n(int depth, unsigned path) {     \
        if (depth)                                                         \
            steps[(path & 1 ? 2 * n + 1 : 3 * n + 2) % FUNCTIONS](depth - 1, path >> 1); \
        else                                                               \
            for (int i = 0; i < 20000; i++) sink += i;                     \
        sink++;                                                            \
    }
STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
STEP(8) STEP(9) STEP(10) STEP(11) STEP(12) STEP(13) STEP(14) STEP(15)

Step *steps[] = {step0, step1, step2,  step3,  step4,  step5,  step6,  step7,
                 step8, step9, step10, step11, step12, step13, step14, step15};

int main(int count, char **words) {
    while (clock() < atof(words[1]) * CLOCKS_PER_SEC)
        for (int i = 0; i < 100; i++) step0(DEPTH, rand() % PATHS);
}
