__thread int own = 11;
static __thread long zeroed[3];
int other(void);

int main(void) {
    zeroed[1] = own++;
    return other();
}

// (gdb) break other
// (gdb) continue
// (gdb) print own
// = 12
// (gdb) print 'threads.c'::zeroed
// = {0, 11, 0}
// (gdb) print zeroed
// = 5
