-- Writes seeded Torch7 models, with Torch7's own answers, as case_files.py describes.
-- No registry has Torch7, so this needs one that was built from its sources, with nngraph.
--
-- Usage: luajit tools/peers/torch7_models.lua FOLDER [all]
require 'nn'
require 'nngraph'

local folder, wants_all = arg[1], arg[2] == 'all'
torch.setdefaulttensortype('torch.FloatTensor')

local function holding(container, ...)
  for _, module in ipairs({...}) do container:add(module) end
  return container
end
local function chain(...) return holding(nn.Sequential(), ...) end
local function forked(...) return holding(nn.ConcatTable(), ...) end

local function write_arrays(path, arrays)
  local file = torch.DiskFile(path, 'w'):binary()
  for _, array in ipairs(nn.FlattenTable():forward({arrays})) do
    local backwards = {}
    file:writeInt(array:dim())
    for axis = 1, array:dim() do
      file:writeInt(array:size(axis))
      backwards[axis] = array:dim() + 1 - axis
    end
    local reversed = array:permute(unpack(backwards))
    file:writeFloat(torch.FloatTensor(reversed:size()):copy(reversed):storage())
  end
  file:close()
end

-- A GPU's tensors differ from these only in the names of their classes.
local function rename_as_cuda(path)
  local bytes = io.open(path, 'rb'):read('*a')
  for _, kind in ipairs({'Tensor', 'Storage'}) do
    local function counted(name) return string.char(#name, 0, 0, 0) .. name end
    local pattern = counted('torch.Float' .. kind):gsub('%z', '%%z')
    bytes = bytes:gsub(pattern, counted('torch.Cuda' .. kind))
  end
  local file = io.open(path, 'wb')
  file:write(bytes)
  file:close()
end

-- clearState() leaves gradients and some buffers, which would make the fixtures large.
local function strip(value)
  for key, field in pairs(value) do
    local is_weight = (' weight bias running_mean running_var v g '):find(' ' .. key .. ' ', 1, true)
    if (torch.isTensor(field) and not is_weight) or key == 'output' or key == 'gradInput' then
      value[key] = nil
    elseif type(field) == 'table' then
      strip(field)
    end
  end
end

local function each_alone(model, batch)
  local answers = {}
  for i = 1, batch:size(1) do
    answers[i] = nn.utils.addSingletonDimension(model:forward(batch[i]:clone()):clone(), 1)
  end
  return torch.cat(answers, 1)
end

local function case(name, make, shape, how)
  how = how or {}
  if not (wants_all or how.is_fixture) then return end
  torch.manualSeed(1)
  local model = make()
  for _, module in ipairs(model:listModules()) do
    if module.running_mean then module.running_mean:normal(); module.running_var:uniform(0.5, 2) end
    if module.bias and torch.type(module):find('Batch') then module.bias:normal() end
  end
  local input = type(shape) == 'function' and shape() or torch.randn(2, unpack(shape))
  if how.is_double then model:double(); input = input:double() end
  -- This puts all the weights in one storage, as training does.
  if how.is_flat then model:getParameters() end
  model:evaluate()
  local stem = folder .. '/' .. name
  write_arrays(stem .. '.input', input)
  write_arrays(stem .. '.expected', how.is_alone and each_alone(model, input) or model:forward(input))
  if not how.keeps_state then model:clearState() end
  -- These name the files of the Torch7 that ran.
  for _, node in ipairs(model.forwardnodes or {}) do node.data.annotations = {} end
  if how.is_stripped then strip(model) end
  torch.save(stem .. '.t7', how.in_table and {model = model, epoch = 3, step = function() return stem end} or model, how.form)
  if how.is_cuda then rename_as_cuda(stem .. '.t7') end
end

local function residual(planes)
  local branch = chain(nn.SpatialConvolution(planes, planes, 3, 3, 1, 1, 1, 1):noBias(),
    nn.SpatialBatchNormalization(planes), nn.ReLU(true))
  return chain(forked(branch, nn.Identity()), nn.CAddTable(true), nn.ReLU(true))
end

case('resnet-cuda', function()
  return chain(nn.SpatialConvolution(2, 3, 3, 2, 2, 1, 1, 0), residual(3),
    nn.SpatialMaxPooling(3, 2, 2, 2):ceil(), nn.SpatialDropout(0.25),
    nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1):ceil(), nn.View(-1):setNumInputDims(3),
    nn.Dropout(0.5), nn.Linear(18, 4), nn.LogSoftMax())
end, {2, 9, 10}, {is_fixture = true, is_flat = true, is_cuda = true, in_table = true})

case('graph-text', function()
  local a, b = nn.Identity()(), nn.Identity()()
  local left, right = nn.SplitTable(2)(nn.Reshape(2, 2)(nn.Linear(3, 4)(a))):split(2)
  local joined = nn.JoinTable(1, 1)({nn.CMulTable()({nn.Sigmoid()(left), right}), nn.Linear(2, 2)(b)})
  return nn.gModule({a, b}, {nn.SoftMax()(joined), nn.Tanh()(right)})
end, function() return {torch.randn(3, 3), torch.randn(3, 2)} end,
  {is_fixture = true, form = 'ascii', keeps_state = true})

case('one-at-a-time', function()
  return chain(nn.LookupTable(7, 3), nn.TemporalConvolution(3, 4, 2), nn.Tanh(), nn.Max(1),
    holding(nn.Concat(1), nn.Linear(4, 2), nn.Identity()), nn.SoftMax())
end, function() return torch.Tensor(3, 5):random(7) end, {is_fixture = true, is_alone = true})

local IMAGE = {4, 7, 6}
local function conv(planes, side) return nn.SpatialConvolutionMM(4, planes, side, side) end
local function sloped(module) module.weight:uniform(); return module end
local function positive(module) return chain(nn.Abs(), nn.AddConstant(0.5), module) end

-- Each family is one model with an output for each module.
local families = {
  activations = {{5}, function() return {
    nn.Abs(), nn.Exp(), positive(nn.Log()), positive(nn.Sqrt()), nn.Sigmoid(), nn.SoftSign(),
    nn.Threshold(0.2, -3), nn.Threshold(), nn.HardTanh(), nn.Clamp(-0.3, 0.1), nn.ReLU6(),
    nn.LeakyReLU(0.2), nn.RReLU(), nn.ELU(0.7), nn.SoftPlus(3), nn.LogSigmoid(),
    nn.HardShrink(0.4), nn.SoftShrink(0.4), nn.TanhShrink(), nn.Power(3), nn.Square(),
    nn.MulConstant(-2), nn.Dropout(0.3, true), nn.SoftMin(), nn.Copy(nil, nil, true), nn.WhiteNoise(),
    nn.Normalize(1), nn.Normalize(2), nn.Normalize(math.huge), sloped(nn.PReLU(5)), nn.PReLU(),
    nn.Add(5), nn.Add(5, true), nn.Mul(), nn.CMul(5), nn.CAdd(1, 5), nn.Maxout(5, 2, 3),
    nn.BatchNormalization(5, 0.1, nil, false), nn.WeightNorm(nn.Linear(5, 2)), nn.Linear(5, 2, false)} end},
  windows = {IMAGE, function() return {
    nn.SpatialDilatedConvolution(4, 2, 2, 3, 1, 2, 1, 2, 3, 1), conv(2, 3),
    nn.SpatialFullConvolution(4, 1, 3, 2, 2, 3, 1, 0, 1, 2), nn.SpatialSubSampling(4, 2, 3, 2, 1),
    nn.SpatialAveragePooling(3, 2, 2, 2, 1, 1):setCountExcludePad(),
    nn.SpatialAveragePooling(3, 2, 2, 2):ceil(), nn.SpatialMaxPooling(2, 2, 2, 2, 1, 1):ceil(),
    nn.SpatialDilatedMaxPooling(2, 2, 1, 1, 0, 0, 2, 3), nn.SpatialLPPooling(4, 2, 2, 3),
    nn.SpatialAdaptiveMaxPooling(1, 1), nn.SpatialAdaptiveAveragePooling(1, 1),
    chain(conv(1, 4), nn.SpatialUpSamplingNearest(3)), nn.PixelShuffle(2),
    chain(conv(1, 4), nn.SpatialUpSamplingBilinear(2)),
    nn.SpatialUpSamplingBilinear({oheight = 4, owidth = 9}), nn.SpatialCrossMapLRN(3, 0.5, 0.6, 2),
    nn.SpatialZeroPadding(1, -2, 0, 3), nn.SpatialReflectionPadding(1, 2, 3, 0),
    nn.SpatialReplicationPadding(2, 0, 1, 1), nn.SpatialSoftMax(), sloped(nn.PReLU(4)),
    nn.SpatialContrastiveNormalization(4, torch.rand(3, 5)), nn.CMul(1, 4, 1, 1), nn.Add(168),
    holding(nn.DepthConcat(2), conv(1, 1), conv(2, 4), nn.SpatialMaxPooling(3, 3, 2, 2)),
    chain(nn.View(2, 2, 7, 6), nn.VolumetricConvolution(2, 3, 2, 3, 2, 1, 1, 2, 1, 0, 1),
      nn.VolumetricBatchNormalization(3), nn.VolumetricMaxPooling(2, 2, 1),
      nn.VolumetricAveragePooling(1, 1, 2))} end},
  shapes = {{4, 6}, function() return {
    nn.View(24), nn.View(2, -1):setNumInputDims(2), nn.Reshape(3, 8), nn.Transpose({2, 3}),
    nn.Narrow(3, 2, 3), nn.Narrow(-1, 2, -2), nn.Select(2, -1), nn.Select(3, 2), nn.Sum(2),
    nn.Mean(2, 2), nn.Max(-1), nn.Min(2), nn.Sum(1, 2, false, false), nn.Replicate(2, 2, 2),
    chain(nn.Unsqueeze(2, 2), nn.Squeeze(3)), chain(nn.Unsqueeze(2), nn.Squeeze(nil, 3)),
    nn.Padding(1, 2, 2, 0.5), nn.Padding(3, -1), nn.TemporalMaxPooling(2, 1),
    nn.TemporalConvolution(6, 2, 2, 2), nn.Bottle(nn.Linear(6, 2)),
    chain(nn.View(6), nn.Linear(6, 2), nn.View(-1, 8)),
    chain(forked(nn.Identity(), nn.Tanh()), nn.MM(false, true)),
    chain(nn.View(24), forked(nn.Identity(), nn.Tanh()), nn.DotProduct()),
    chain(forked(nn.Tanh(), nn.Exp()), forked(nn.CSubTable(), nn.CDivTable(), nn.CMaxTable(),
      nn.CMinTable(), nn.SelectTable(-1), nn.NarrowTable(2)), nn.FlattenTable(),
      nn.MapTable(nn.Abs()), nn.JoinTable(-1)),
    chain(nn.Narrow(2, 1, 2), holding(nn.Parallel(2, 2), nn.Linear(6, 1), nn.Tanh())),
    -- The second branch sees what the first did in place.
    chain(nn.Tanh(), forked(nn.ReLU(true), nn.Identity()), nn.CAddTable())} end},
}
for name, family in pairs(families) do
  case(name, function() return forked(unpack(family[2]())) end, family[1],
    {is_fixture = true, is_stripped = true})
end

case('lenet-double', function()
  return chain(nn.SpatialConvolutionMap(nn.tables.random(3, 8, 2), 5, 5), nn.Tanh(),
    nn.SpatialLPPooling(8, 2, 2, 2, 2, 2), nn.SpatialSubtractiveNormalization(8, torch.rand(5)),
    nn.Reshape(8 * 6 * 6), nn.Linear(8 * 6 * 6, 10), nn.LogSoftMax())
end, {3, 16, 16}, {is_double = true, is_alone = true, keeps_state = true})

case('siamese', function()
  local tower = chain(nn.Linear(6, 4), nn.Tanh())
  return chain(holding(nn.ParallelTable(), tower, tower:clone('weight', 'bias')), nn.CSubTable(), nn.Abs())
end, function() return {torch.randn(3, 6), torch.randn(3, 6)} end)

case('transposed-weight', function()
  local layer = nn.Linear(5, 3)
  layer.weight = torch.randn(7, 4):narrow(1, 2, 5):narrow(2, 2, 3):t()
  return chain(nn.LookupTable(9, 5, nil, 1.5), nn.Mean(2), layer)
end, function() return torch.Tensor(3, 4):random(9) end, {is_fixture = true})
