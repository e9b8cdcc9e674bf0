// A four-tap FIR filter with loadable coefficients, a peak detector and a checksum of its output.

module tap (
    input             clock,
    input             load,
    input      [5:0]  new_coefficient,
    input      [7:0]  sample,
    input      [15:0] sum_in,
    output reg [15:0] sum_out
);
  reg [5:0] coefficient = 1;
  initial sum_out = 0;

  always @(posedge clock) begin
    if (load) coefficient <= new_coefficient;
    sum_out <= sum_in + sample * coefficient;
  end
endmodule

module filter (
    input             clock,
    input             clear,
    input      [3:0]  load,
    input      [5:0]  coefficient,
    input      [7:0]  sample,
    output     [15:0] filtered,
    output reg [15:0] peak,
    output reg [15:0] checksum
);
  wire [15:0] sum0, sum1, sum2;
  tap tap0 (clock, load[0], coefficient, sample, 16'd0, sum0);
  tap tap1 (clock, load[1], coefficient, sample, sum0, sum1);
  tap tap2 (clock, load[2], coefficient, sample, sum1, sum2);
  tap tap3 (clock, load[3], coefficient, sample, sum2, filtered);

  initial peak = 0;
  initial checksum = 16'hffff;

  always @(posedge clock) begin
    if (clear) peak <= 0;
    else if (filtered > peak) peak <= filtered;
    checksum <= {checksum[14:0], 1'b0} ^ (checksum[15] ? 16'h1021 : 16'h0) ^ filtered;
  end
endmodule
