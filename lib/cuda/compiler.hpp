// NVRTC, which needs no GPU.
#pragma once

#include <string>
#include <vector>

namespace gpukit::cuda {

constexpr int kUsualArchitecture = 90;  // where no card says otherwise

struct SourceFile {
  std::string name;
  std::string text;
};

struct Compilation {
  SourceFile source;
  std::vector<std::string> options;
  std::vector<SourceFile> headers;
  std::vector<std::string> expressions;  // naming kernels, whose symbols are wanted
  bool quick = false;                    // without textures and the like, and on several threads
};

struct Compiled {
  bool succeeded = false;
  std::string log;
  std::string ptx;
  std::string image;  // machine code or, for a card newer than NVRTC, the PTX
  std::vector<std::string> symbols;
};

Compiled compile(const Compilation& compilation, int architecture);

}  // namespace gpukit::cuda
