{
  global: Streamlab*;
  local: *;
};
