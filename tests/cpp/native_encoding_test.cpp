// The encoder's output, as GNU objdump reads it. OBJDUMP may name the one for another processor.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "kernels/scalar/primitives.h"
#include "native/generator.h"
#include "random_body.h"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

namespace hlite::test {
namespace {

using namespace native;
using enum Lane;
using Lines = std::vector<std::string>;

#if defined(__x86_64__)
const Target& kTarget = kX86;
constexpr char kMachine[] = "-m i386:x86-64 -M intel";
#else
const Target& kTarget = kArm;
constexpr char kMachine[] = "-m aarch64";
#endif

// Each instruction, with single spaces and no comment.
Lines disassemble(std::span<const uint8_t> code) {
  const std::string path = testing::TempDir() + "hlite_code_" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(code.data()), code.size());
  const std::string command = "${OBJDUMP:-objdump} -D -z -b binary --no-show-raw-insn " +
                              std::string(kMachine) + " " + path;
  FILE* output = popen(command.c_str(), "r");
  Lines lines;
  for (char text[256]; std::fgets(text, sizeof(text), output);) {
    std::istringstream words(text);
    std::string address, line;
    if (text[0] != ' ' || !(words >> address)) continue;
    for (std::string word; words >> word && word != "#" && word != "//";)
      line += (line.empty() ? "" : " ") + word;
    lines.push_back(line);
  }
  EXPECT_EQ(pclose(output), 0) << command;
  std::remove(path.c_str());
  return lines;
}

Location reg(int number) { return {Location::kRegister, number}; }
[[maybe_unused]] Location slot(int64_t offset) { return {Location::kWorkspace, offset}; }

struct Form {
  Node node;  // Its first operand is in the bank of its result, but for a transfer.
  Location result;
  std::array<Location, 4> operands;
  Lines expected;
};

Node with(Node node, Lane from, auto detail) {
  node.from = from;
  node.detail = static_cast<uint8_t>(detail);
  return node;
}

Node op(Op op, Lane lane, int bytes = 0, int64_t number = 0) {
  return with_number(make_node(op, {lane, static_cast<uint8_t>(bytes)}), number);
}

// Forms with a case of their own in the encoding: of a register's number, a distance, or aliasing.
#if defined(__x86_64__)
const Form kForms[] = {
    {op(Op::load, u64), reg(1), {reg(12)}, {"mov rcx,QWORD PTR [r12]"}},
    {op(Op::load, u32), reg(9), {reg(13)}, {"mov r9d,DWORD PTR [r13+0x0]"}},
    {with(op(Op::load, u16, 0, -129), u64, 1),
     reg(6),
     {reg(5), reg(12)},
     {"movzx esi,WORD PTR [rbp+r12*2-0x81]"}},
    {op(Op::store, u8, 0, 127),
     {},
     {Location(), Location(), reg(7)},
     {"mov BYTE PTR [rbx+0x7f],dil"}},
    {op(Op::store, f64, 8, int64_t{1} << 33),
     {},
     {reg(8), reg(1), reg(10)},
     {"movabs rdx,0x200000000", "add rdx,r8", "vmovsd QWORD PTR [rdx+rcx*1],xmm10"}},
    {op(Op::load_each, f64, 16, 8), reg(2), {reg(6)}, {"vmovddup xmm2,QWORD PTR [rsi+0x8]"}},
    {op(Op::add, u32), reg(1), {reg(13), reg(6)}, {"lea ecx,[r13+rsi*1+0x0]"}},
    {op(Op::subtract, u64),
     reg(6),
     {reg(1), reg(6)},
     {"mov rax,rcx", "sub rax,rsi", "mov rsi,rax"}},
    {op(Op::divide, s64),
     reg(8),
     {reg(8), reg(14)},
     {"mov rax,r8", "cqo", "idiv r14", "mov r8,rax"}},
    {op(Op::shift_right, s32), reg(1), {reg(9), reg(10)}, {"sarx ecx,r9d,r10d"}},
    {op(Op::rotate_left, u32, 0, 13), reg(11), {reg(7)}, {"rorx r11d,edi,0x13"}},
    {with(op(Op::select, u64), u32, Condition::less),
     reg(8),
     {reg(1), slot(64), reg(8), reg(9)},
     {"cmp ecx,DWORD PTR [rbx+0x40]", "cmovae r8,r9"}},
    {with(op(Op::convert, s32), s8, 0), reg(1), {reg(6)}, {"movsx ecx,sil"}},
    {op(Op::transfer, u64), reg(10), {reg(3)}, {"vmovq r10,xmm3"}},
    {op(Op::multiply, f32, 32), reg(8), {reg(1), reg(2)}, {"vmulps ymm8,ymm1,ymm2"}},
    {op(Op::subtract, f64, 8), reg(0), {reg(14), reg(9)}, {"vsubsd xmm0,xmm14,xmm9"}},
    {op(Op::fma, f64, 32),
     reg(1),
     {reg(1), slot(4096), reg(3)},
     {"vfmadd132pd ymm1,ymm3,YMMWORD PTR [rbx+0x1000]"}},
    {op(Op::fma, f32, 4),
     reg(4),
     {reg(1), reg(2), reg(3)},
     {"vmovaps xmm4,xmm3", "vfmadd231ss xmm4,xmm1,xmm2"}},
    {with(op(Op::compare, s64, 32), s64, Condition::less),
     reg(0),
     {reg(1), reg(2)},
     {"vpcmpgtq ymm0,ymm2,ymm1"}},
    {op(Op::blend, f32, 16), reg(0), {reg(13), reg(2), reg(3)}, {"vblendvps xmm0,xmm3,xmm2,xmm13"}},
    {op(Op::shift_right, u64, 32, 32), reg(9), {reg(12)}, {"vpsrlq ymm9,ymm12,0x20"}},
    {with(op(Op::halves, f32, 32), u64, 1),
     reg(0),
     {reg(1), reg(2)},
     {"vperm2f128 ymm0,ymm1,ymm2,0x21"}},
    {with(op(Op::convert, f32, 16), f64, 0), reg(0), {reg(11)}, {"vcvtpd2ps xmm0,ymm11"}},
    {with(op(Op::convert, u8, 8), u32, 0),
     reg(0),
     {reg(1)},
     {"vextracti128 xmm15,ymm1,0x1", "vpackusdw xmm0,xmm1,xmm15", "vpackuswb xmm0,xmm0,xmm0"}},
    {with(op(Op::convert, u16, 16), f32, 0), reg(0), {reg(9)}, {"vcvtps2ph xmm0,ymm9,0x0"}},
    {with(op(Op::convert, f32, 32), u16, 0), reg(9), {reg(1)}, {"vcvtph2ps ymm9,xmm1"}},
    {op(Op::multiply_high, s16, 32), reg(0), {reg(1), reg(2)}, {"vpmulhw ymm0,ymm1,ymm2"}},
    {op(Op::maximum, s8, 32), reg(0), {reg(1), reg(2)}, {"vpmaxsb ymm0,ymm1,ymm2"}},
};
#else
const Form kForms[] = {
    {op(Op::load, u64, 0, 32760), reg(1), {reg(12)}, {"ldr x1, [x12, #32760]"}},
    {op(Op::load, u32, 0, -256), reg(9), {reg(13)}, {"ldur w9, [x13, #-256]"}},
    {with(op(Op::load, u16), u64, 1), reg(6), {reg(5), reg(12)}, {"ldrh w6, [x5, x12, lsl #1]"}},
    {op(Op::store, u8, 0, 4096),
     {},
     {Location(), Location(), reg(7)},
     {"mov x17, #0x1000", "strb w7, [x19, x17]"}},
    {op(Op::store, f64, 16, int64_t{1} << 33),
     {},
     {reg(8), reg(1), reg(20)},
     {"add x17, x8, x1", "mov x16, #0x0", "movk x16, #0x2, lsl #32", "str q20, [x17, x16]"}},
    {op(Op::load_each, f64, 16, 8), reg(2), {reg(6)}, {"ldr d2, [x6, #8]", "dup v2.2d, v2.d[0]"}},
    {op(Op::subtract, u64), reg(28), {reg(1), reg(6)}, {"sub x28, x1, x6"}},
    {op(Op::divide, s32), reg(8), {reg(8), reg(14)}, {"sdiv w8, w8, w14"}},
    {op(Op::shift_left, u64, 0, 5), reg(1), {reg(9)}, {"lsl x1, x9, #5"}},
    {op(Op::rotate_left, u32, 0, 13), reg(11), {reg(7)}, {"ror w11, w7, #19"}},
    {with(op(Op::select, u64), u32, Condition::less),
     reg(8),
     {reg(1), reg(2), reg(8), reg(9)},
     {"cmp w1, w2", "csel x8, x8, x9, cc"}},
    {with(op(Op::clamp_index, u64, 0, 99), s32, 0),
     reg(0),
     {reg(1)},
     {"mov x16, #0x63", "cmp w1, w16", "csel w0, w16, w1, gt", "bic w0, w0, w0, asr #31"}},
    {with(op(Op::convert, s32), s8, 0), reg(1), {reg(6)}, {"sxtb w1, w6"}},
    {op(Op::transfer, u64), reg(10), {reg(3)}, {"fmov x10, d3"}},
    {op(Op::multiply, f32, 16), reg(29), {reg(1), reg(2)}, {"fmul v29.4s, v1.4s, v2.4s"}},
    {op(Op::fma, f64, 16),
     reg(1),
     {reg(1), reg(2), reg(3)},
     {"mov v31.16b, v3.16b", "fmla v31.2d, v1.2d, v2.2d", "mov v1.16b, v31.16b"}},
    {op(Op::fma, f32, 4), reg(4), {reg(1), reg(2), reg(3)}, {"fmadd s4, s1, s2, s3"}},
    {with(op(Op::compare, s64, 16), s64, Condition::less),
     reg(0),
     {reg(1), reg(2)},
     {"cmgt v0.2d, v2.2d, v1.2d"}},
    {op(Op::blend, f32, 16), reg(2), {reg(16), reg(2), reg(3)}, {"bif v2.16b, v3.16b, v16.16b"}},
    {op(Op::shift_right, u64, 16, 32), reg(0), {reg(17)}, {"ushr v0.2d, v17.2d, #32"}},
    {op(Op::mix, f32, 16, 0b1101),
     reg(0),
     {reg(0), reg(1)},
     {"mov v0.s[0], v1.s[0]", "mov v0.d[1], v1.d[1]"}},
    {op(Op::permute, f32, 16, 0x0321), reg(0), {reg(1)}, {"ext v0.16b, v1.16b, v1.16b, #4"}},
    {with(op(Op::convert, u8, 4), u32, 0),
     reg(0),
     {reg(1)},
     {"xtn v0.4h, v1.4s", "xtn v0.8b, v0.8h"}},
    {with(op(Op::convert, u16, 8), f32, 0), reg(0), {reg(9)}, {"fcvtn v0.4h, v9.4s"}},
    {with(op(Op::convert, f32, 16), u16, 0), reg(9), {reg(1)}, {"fcvtl v9.4s, v1.4h"}},
    {op(Op::multiply_high, s16, 16),
     reg(0),
     {reg(1), reg(2)},
     {"smull v31.4s, v1.4h, v2.4h", "smull2 v30.4s, v1.8h, v2.8h", "uzp2 v0.8h, v31.8h, v30.8h"}},
    {op(Op::maximum, s8, 16), reg(0), {reg(1), reg(2)}, {"smax v0.16b, v1.16b, v2.16b"}},
};
#endif

TEST(Encoder, WritesEachFormAsMeant) {
  Graph graph;
  Allocation allocation;
  Lines expected;
  for (auto [node, result, operands, lines] : kForms) {
    node.operands[0] = graph.phi(node.op == Op::transfer ? Kind::of(f64) : node.kind);
    allocation.instructions.push_back(
        {Instruction::kCompute, graph.append(node), 0, 0, result, operands});
    expected.insert(expected.end(), lines.begin(), lines.end());
  }
  const Code code = kTarget.encode(graph, allocation);
  Lines lines = disassemble(std::span(code.bytes).first(code.instruction_bytes));
  ASSERT_GT(lines.size(), expected.size());
  lines.erase(lines.begin(), lines.end() - expected.size());  // The function's entry.
  EXPECT_EQ(lines, expected);
}

TEST(Encoder, WritesOnlyWholeAndValidInstructions) {
  constexpr int kPrograms = 20;
  std::vector<uint8_t> bytes;
  for (int seed = 0; seed < kPrograms; ++seed) {
    const Code code = generate(Body(RandomBody(seed).code, kOwnKernels), kTarget).code;
    bytes.insert(bytes.end(), code.bytes.begin(), code.bytes.begin() + code.instruction_bytes);
  }
  const Lines lines = disassemble(bytes);
  EXPECT_EQ(std::ranges::count(lines, "ret"), kPrograms);
  for (const std::string& line : lines) {
    ASSERT_FALSE(line.starts_with('.') || line.starts_with("udf") ||
                 line.find("(bad)") != std::string::npos)
        << line;
  }
}

}  // namespace
}  // namespace hlite::test

#endif
