enum colour { red, green = 5, blue = -2 };
struct flags { unsigned low : 3; signed middle : 9; unsigned high : 17; };
typedef struct node { int key; struct node *next; union { float weight; char tag[4]; }; } node;
node last = {2, 0, {1.5}}, first = {41, &last};
const double grid[2][2] = {{1, 2}, {3, 4}};

static int total(const node *item, int length) {
    static int calls = 10;
    int sums[length];
    for (int i = 0; i < length; i++, item = item->next) {
        int key = item->key;
        sums[i] = key + (i ? sums[i - 1] : 0);
    }
done:
    calls++;
    return sums[length - 1];
}

int main(void) {
    struct flags flags = {5, -200, 70000};
    enum colour colour = blue;
    int (*function)(const node *, int) = total;
    int result = function(&first, 2);
    if (result == 1000)
        colour = green;
    return colour;
}

// (gdb) next 3
// int result = function(&first, 2);
// (gdb) info locals
// flags = {low = 5, middle = -200, high = 70000}
// colour = blue
// <total>
// (gdb) step
// total (item=
// <first>, length=2)
// (gdb) break total:done
// (gdb) tbreak 12 if i == 1
// (gdb) continue
// sums[i] = key
// (gdb) info locals
// key = 2
// i = 1
// (gdb) print item->weight
// = 1.5
// (gdb) continue
// calls++;
// (gdb) print sums
// = {41, 43}
// (gdb) print calls
// = 10
// (gdb) print key
// No symbol "key" in current context.
// (gdb) finish
// Value returned is $
// = 43
// (gdb) next
// if (result == 1000)
// (gdb) set variable result = 1000
// (gdb) next 2
// (gdb) print colour
// = green
// (gdb) print grid
// = {{1, 2}, {3, 4}}
// (gdb) whatis function
// type = int (*)(const node *, int)
