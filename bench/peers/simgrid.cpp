// The simulation benchmark as a SimGrid model: FCFS and first-fit on VMs of 8 cores and 16 GiB, an actor for each attempt.
//
// `simgrid-peer WORKLOAD.csv VMS INTERVAL OUT.csv` writes a row for each task and prints the mean WPR. An interval of 0
// takes no checkpoints. Tasks sleep, which spares SimGrid its CPU model.

#include <simgrid/s4u.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <queue>
#include <string>
#include <vector>

namespace sg = simgrid::s4u;

struct Task {
  double submit, length, memory, failure, saved;
};
struct Vm {
  sg::Host* host;
  double memory;
  int cores;
};

static std::vector<Task> tasks;
static std::vector<Vm> vms;
static std::priority_queue<int, std::vector<int>, std::greater<>> waiting;
static double interval, wpr;
static FILE* out;

// A binary tree of the most free memory among VMs that have a free core.
static std::vector<double> tree;

static void book(Vm* vm, double memory, int cores) {
  vm->memory -= memory;
  vm->cores -= cores;
  size_t node = tree.size() / 2 + (vm - vms.data());
  tree[node] = vm->cores > 0 ? vm->memory : -1;
  while (node /= 2) tree[node] = std::max(tree[2 * node], tree[2 * node + 1]);
}

static void schedule();

// Returns whether the task lived through `time`.
static bool spend(Task& task, double time) {
  sg::this_actor::sleep_for(std::min(time, task.failure));
  bool lived = task.failure >= time;
  task.failure = lived ? task.failure - time : INFINITY;
  return lived;
}

static void attempt(int id, Vm* vm) {
  Task& task = tasks[id];
  if (task.saved > 0) sg::this_actor::sleep_for(2);
  bool alive = true;
  while (alive && interval < task.length - task.saved) {
    alive = spend(task, interval) && spend(task, 1);
    if (alive) task.saved += interval;
  }
  if (alive && spend(task, task.length - task.saved)) {
    double wall = sg::Engine::get_clock() - task.submit;
    wpr += task.length / wall;
    std::fprintf(out, "%d,%.6f,%.6f\n", id, wall, task.length / wall);
  } else {
    waiting.push(id);
  }
  book(vm, -task.memory, -1);
  schedule();
}

static void schedule() {
  while (!waiting.empty()) {
    int id = waiting.top();
    double memory = tasks[id].memory;
    if (tree[1] < memory) return;
    size_t node = 1;
    while (node < tree.size() / 2) node = 2 * node + (tree[2 * node] < memory);
    Vm* vm = &vms[node - tree.size() / 2];
    waiting.pop();
    book(vm, memory, 1);
    sg::Actor::create("task", vm->host, attempt, id, vm);
  }
}

int main(int argc, char** argv) {
  sg::Engine engine(&argc, argv);
  sg::Engine::set_config("contexts/stack-size:64");
  sg::Engine::set_config("contexts/guard-size:0");
  FILE* in = std::fopen(argv[1], "r");
  for (char line[512]; std::fgets(line, sizeof line, in);) {
    Task task{0, 0, 0, INFINITY, 0};
    if (std::sscanf(line, "%*[^,],%*d,%lf,%lf,%lf,%*f,%*d,%lf", &task.submit, &task.length, &task.memory, &task.failure) >= 3)
      tasks.push_back(task);
  }
  std::stable_sort(tasks.begin(), tasks.end(), [](const Task& a, const Task& b) { return a.submit < b.submit; });
  interval = std::stod(argv[3]) > 0 ? std::stod(argv[3]) : INFINITY;
  out = std::fopen(argv[4], "w");

  auto* zone = sg::create_empty_zone("cluster");
  for (int vm = 0; vm < std::stoi(argv[2]); vm++)
    vms.push_back({zone->create_host("vm-" + std::to_string(vm), 1e9)->seal(), 16384, 8});
  zone->seal();
  size_t leaves = 1;
  while (leaves < vms.size()) leaves *= 2;
  tree.assign(2 * leaves, -1);
  for (Vm& vm : vms) book(&vm, 0, 0);
  sg::Actor::create("arrivals", vms[0].host, [] {
    for (size_t id = 0; id < tasks.size(); id++) {
      sg::this_actor::sleep_until(tasks[id].submit);
      waiting.push(id);
      schedule();
    }
  });
  engine.run();
  std::fclose(out);
  std::printf("%.9f\n", wpr / tasks.size());
}
