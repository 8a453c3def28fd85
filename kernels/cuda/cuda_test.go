package cuda

import (
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEverySourceIsEmbedded(t *testing.T) {
	sources, err := filepath.Glob("*.cu")
	if err != nil || len(sources) == 0 {
		t.Fatalf("found %v, %v", sources, err)
	}
	for _, source := range sources {
		if module, err := Load(Files, strings.TrimSuffix(source, ".cu")); err != nil {
			t.Errorf("%v (run make ptx)", err)
		} else if len(module.Kernels) == 0 {
			t.Errorf("%s has no kernels", source)
		}
	}
}

// The GPU kit's profiler picks launches by a kernel's name, without its module.
func TestKernelsHaveDistinctNames(t *testing.T) {
	home := map[string]string{}
	names, err := fs.Glob(Files, "*.ptx")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		module, err := Load(Files, strings.TrimSuffix(name, ".ptx"))
		if err != nil {
			t.Fatal(err)
		}
		for kernel := range module.Kernels {
			if home[kernel] != "" {
				t.Errorf("%s is in both %s and %s", kernel, home[kernel], name)
			}
			home[kernel] = name
		}
	}
}

const samplePTX = `.version 8.0
.target sm_80
.shared .align 8 .b8 common[256];
.extern .shared .align 16 .b8 dynamic[];

.visible .entry first(
	.param .u64 first_param_0,
	.param .f32 first_param_1,
	.param .u8 first_param_2
)
.maxntid 128, 1, 1
{
	.shared .align 4 .b8 tile[1024];
	.shared .align 4 .u32 flag;
	mov.u32 %r1, common;
	mov.u32 %r2, dynamic;
	{
	.param .b64 param0;
	}
}
.visible .entry second()
{
	ret;
}
`

func TestOnlyKeepsOneKernelAndAllElse(t *testing.T) {
	const helper = ".func helper()\n{\n}\n"
	m := &Module{PTX: samplePTX + helper}
	first, second := strings.Index(samplePTX, ".visible .entry first"), strings.Index(samplePTX, ".visible .entry second")
	for kernel, want := range map[string]string{
		"first": samplePTX[:second] + "\n" + helper, "second": samplePTX[:first] + "\n" + samplePTX[second:] + helper, "fir": samplePTX[:first] + "\n\n" + helper,
	} {
		if got := m.Only(kernel); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", kernel, got, want)
		}
	}
}

func TestLoad(t *testing.T) {
	files := fstest.MapFS{
		"good.ptx":   {Data: []byte(samplePTX)},
		"struct.ptx": {Data: []byte(strings.Replace(samplePTX, ".u8 first_param_2", ".align 4 .b8 first_param_2[12]", 1))},
		"empty.ptx":  {},
	}
	want := &Module{PTX: samplePTX, Capability: 80, Kernels: map[string]Kernel{
		"first":  {Params: []Param{{8, false}, {4, true}, {1, false}}, MaxThreads: 128, SharedBytes: 1024 + 4 + 256},
		"second": {},
	}}
	if got, err := Load(files, "good"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, message := range map[string]string{"struct": "first takes a struct", "empty": "no .target", "absent": "no CUDA module"} {
		if _, err := Load(files, name); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: got %v, want %q", name, err, message)
		}
	}
}
