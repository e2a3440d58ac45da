// Linkage, aliases, ifuncs, constructors, named sections, odd names and addresses in data.
#include <stdio.h>

int tentative[100];
__attribute__((weak)) int replaceable = 3;
extern int absent __attribute__((weak));
extern void missing(void) __attribute__((weak));
__attribute__((visibility("hidden"))) short hidden[] = {1, -2, 3};
__attribute__((visibility("protected"), aligned(4096))) long long aligned = -5;
int spaced __asm__("a name with spaces") = 17;

int doubled(int x) { return 2 * x + hidden[1]; }
int other_name(int) __attribute__((alias("doubled")));
extern short also_hidden[3] __attribute__((weak, alias("hidden")));
static int tripled(int x) { return 3 * x; }
static void *pick(void) { return tripled; }
int picked(int) __attribute__((ifunc("pick")));

__attribute__((section("things"), used)) static const int first_thing = 40;
__attribute__((section("things"), used)) static const int second_thing = 2;
extern const int __start_things[], __stop_things[];

struct __attribute__((packed)) Entry { char tag; const char *text; short *inside; int (*function)(int); float real; };
struct Entry entries[] = {{1, "tab\t\"quote\"\\\377" "1", &hidden[2], other_name, 0.5f}, {2, "end" + 1, hidden, doubled, -2}};

__attribute__((constructor(200))) static void second(void) { puts("second"); }
__attribute__((constructor)) static void third(void) { puts("third"); }
__attribute__((constructor(101))) static void first(void) { puts("first"); }
__attribute__((destructor)) static void last(void) { puts("last"); }

int main(void) {
  int sum = tentative[99] + replaceable + spaced + also_hidden[2];
  for (const int *thing = __start_things; thing < __stop_things; thing++) sum += *thing;
  printf("%d %d %d %lld %d %d\n", sum, &absent == 0, missing == 0, aligned, other_name(4), picked(5));
  for (int i = 0; i < 2; i++)
    printf("%s %d %d %g\n", entries[i].text, *entries[i].inside, entries[i].function(entries[i].tag), entries[i].real);
}
