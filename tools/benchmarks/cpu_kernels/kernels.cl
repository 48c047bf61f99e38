// The kernels of kernels.cu.

#define BLOCK 256
#define TILE 16

kernel void saxpy(global const float* x, global float* y, float a, int count) {
  const int i = get_global_id(0);
  if (i < count) y[i] += a * x[i];
}

kernel void matmul(global const float* a, global const float* b, global float* c, uint side) {
  local float left[TILE][TILE];
  local float right[TILE][TILE];
  const uint x = get_local_id(0);
  const uint y = get_local_id(1);
  const uint row = get_global_id(1);
  const uint column = get_global_id(0);
  float sum = 0;
  for (uint start = 0; start < side; start += TILE) {
    left[y][x] = a[row * side + start + x];
    right[y][x] = b[(start + y) * side + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * side + column] = sum;
}

kernel void reduction(global const float* values, global float* sums) {
  local float partial[BLOCK];
  const uint x = get_local_id(0);
  partial[x] = values[get_global_id(0)];
  for (uint width = BLOCK / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x < width) partial[x] += partial[x + width];
  }
  if (x == 0) sums[get_group_id(0)] = partial[0];
}

kernel void stencil(global const float* from, global float* to, int side) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  if (x == 0 || y == 0 || x == side - 1 || y == side - 1) return;
  const int at = y * side + x;
  to[at] = 0.5F * from[at] + 0.125F * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}

kernel void sort(global float* keys, int run, int distance) {
  const int pair = get_global_id(0);
  const int low = 2 * pair - (pair & (distance - 1));
  const float a = keys[low];
  const float b = keys[low + distance];
  const bool swaps = (a > b) == ((low & run) == 0);
  keys[low] = swaps ? b : a;
  keys[low + distance] = swaps ? a : b;
}
